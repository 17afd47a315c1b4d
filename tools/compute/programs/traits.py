class Item:
    def __init__(self, each, count):
        self.each = each
        self.count = count

    def cents(self):
        return self.each * self.count


class Discount:
    def __init__(self, percent, of):
        self.percent = percent
        self.of = of

    def cents(self):
        return -(self.of * self.percent // 100)


def checked(cents):
    if cents > 4000:
        return False, "too dear"
    return True, cents


def taxed(line):
    fine, cents = checked(line.cents())
    if not fine:
        return False, cents
    return True, cents + 20


def main():
    lines = [Discount(i % 30, 900) if i % 4 == 0 else Item(i, i % 13) for i in range(500)]
    total = 0
    refused = 0
    for _ in range(800):
        for line in lines:
            fine, cents = taxed(line)
            if fine:
                total += cents
            else:
                refused += 1
    print(total, refused)
