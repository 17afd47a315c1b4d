def apply(operator, a, b):
    if operator == "+":
        return a + b
    if operator == "*":
        return a * b
    if operator == "/":
        if b == 0:
            raise ValueError("division by zero")
        return a // b
    raise ValueError(f"unknown: {operator}")


def calculate(source):
    stack = []
    for word in source.split(" "):
        if word.isdigit():
            stack.append(int(word))
        else:
            b = stack.pop()
            a = stack.pop()
            stack.append(apply(word, a, b))
    return stack.pop()


def main():
    total = 0
    for i in range(50000):
        try:
            total += calculate(f"{i} 4 + 2 * {i % 5} / 1 +")
        except ValueError as error:
            total += len(str(error))
    print(total)
