def main():
    counts = {}
    for i in range(300000):
        key = f"k{i * 31 % 5003}"
        counts[key] = counts.get(key, 0) + 1
    weighted = 0
    for key, count in counts.items():
        weighted += len(key) * count

    squares = {}
    for i in range(200000):
        squares[i % 20011] = squares.get(i % 20011, 0) + i

    seen = set()
    repeats = 0
    for i in range(200000):
        cell = (i % 211, i * 7 % 199)
        if cell in seen:
            repeats += 1
        else:
            seen.add(cell)
    print(weighted, squares[77], len(seen), repeats)
