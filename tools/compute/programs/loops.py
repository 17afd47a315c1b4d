def collatz(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def primes(limit):
    composite = [False] * (limit + 1)
    found = 0
    for n in range(2, limit + 1):
        if composite[n]:
            continue
        found += 1
        multiple = n * n
        while multiple <= limit:
            composite[multiple] = True
            multiple += n
    return found


def main():
    longest = 0
    for start in range(1, 12000):
        longest = max(longest, collatz(start))
    seed = 42
    total = 0
    for i in range(600000):
        seed = (seed * 1103515245 + 12345) % 2147483648
        total += seed % 100 - i % 7
    print(longest, primes(700000), total)
