def fib(n):
    if n < 2:
        return n
    return fib(n - 1) + fib(n - 2)


def ackermann(m, n):
    if m == 0:
        return n + 1
    if n == 0:
        return ackermann(m - 1, 1)
    return ackermann(m - 1, ackermann(m, n - 1))


def gcd(a, b):
    return a if b == 0 else gcd(b, a % b)


def main():
    total = 0
    for i in range(1, 60000):
        total += gcd(i * 7919, 104729 + i)
    print(fib(29), ackermann(3, 6), total)
