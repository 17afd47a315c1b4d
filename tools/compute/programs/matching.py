# Tagged tuples and strings, which CPython matches faster than it does classes and enums.
def build(depth):
    if depth == 0:
        return ("variable",)
    match depth % 3:
        case 0:
            return ("sum", build(depth - 1), build(depth - 1))
        case 1:
            return ("product", build(depth - 1), ("number", depth))
        case _:
            return ("negated", ("sum", build(depth - 1), build(depth - 1)))


def evaluate(expr, x):
    match expr:
        case ("number", n):
            return n
        case ("variable",):
            return x
        case ("sum", left, right):
            return evaluate(left, x) + evaluate(right, x)
        case ("product", left, right):
            return evaluate(left, x) * evaluate(right, x)
        case ("negated", inner):
            return -evaluate(inner, x)


def after(light, tick):
    match light, tick % 4:
        case "red", 0:
            return "green"
        case "green", 1 | 3:
            return "amber"
        case "amber", _:
            return "red"
        case _:
            return light


def main():
    expr = build(12)
    total = 0
    for x in range(500):
        total += evaluate(expr, x)
    light = "red"
    greens = 0
    for tick in range(400000):
        light = after(light, tick)
        if light == "green":
            greens += 1
    print(total, greens)
