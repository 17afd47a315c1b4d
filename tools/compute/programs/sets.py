def following(live):
    neighbours = {}
    for x, y in live:
        for dx in range(-1, 2):
            for dy in range(-1, 2):
                if dx != 0 or dy != 0:
                    cell = x + dx, y + dy
                    neighbours[cell] = neighbours.get(cell, 0) + 1
    born = set()
    for cell, count in neighbours.items():
        if count == 3 or (count == 2 and cell in live):
            born.add(cell)
    return born


def main():
    live = {(1, 0), (2, 0), (0, 1), (1, 1), (1, 2)}
    for _ in range(300):
        live = following(live)
    print(len(live))
