from functools import reduce


def counter():
    count = 0

    def step(by):
        nonlocal count
        count += by
        return count

    return step


def compose(f, g):
    return lambda x: g(f(x))


def scaled_sum(numbers, factor):
    scaled = list(map(lambda x: x * factor, numbers))  # noqa: C417
    return reduce(lambda total, x: total + x, list(filter(lambda x: x % 3 == 0, scaled)), 0)


def main():
    step = counter()
    both = compose(lambda x: x + 3, lambda x: x * 2)
    last = 0
    for i in range(400000):
        last = step(both(i) % 5)
    numbers = list(range(2000))
    total = 0
    for factor in range(150):
        total += scaled_sum(numbers, factor)
    print(last, total)
