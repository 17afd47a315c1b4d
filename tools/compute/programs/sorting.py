from functools import cmp_to_key


def quicksort(items, low, high):
    if low >= high:
        return
    pivot = items[(low + high) // 2]
    i, j = low, high
    while i <= j:
        while items[i] < pivot:
            i += 1
        while items[j] > pivot:
            j -= 1
        if i <= j:
            items[i], items[j] = items[j], items[i]
            i += 1
            j -= 1
    quicksort(items, low, j)
    quicksort(items, i, high)


def main():
    items = [i * i * 7919 % 1000003 for i in range(50000)]
    natural = sorted(items)
    by_key = sorted(items, key=lambda x: x % 1000)
    falling = sorted(items, key=cmp_to_key(lambda a, b: b - a))
    quicksort(items, 0, len(items) - 1)
    print(natural[100], by_key[100], falling[100], items[100])
