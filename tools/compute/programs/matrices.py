def product(a, b, size):
    rows = []
    for i in range(size):
        row = []
        for j in range(size):
            total = 0.0
            for k in range(size):
                total += a[i][k] * b[k][j]
            row.append(total)
        rows.append(row)
    return rows


def distance(source, target):
    above = list(range(len(target) + 1))
    for i in range(1, len(source) + 1):
        row = [i]
        for j in range(1, len(target) + 1):
            cost = 0 if source[i - 1] == target[j - 1] else 1
            row.append(min(above[j] + 1, row[j - 1] + 1, above[j - 1] + cost))
        above = row
    return above[len(target)]


def main():
    grid = [[float((i + j) % 9) for j in range(130)] for i in range(130)]
    print(round(product(grid, grid, 130)[17][42]), distance("kitten" * 100, "sitting" * 90))
