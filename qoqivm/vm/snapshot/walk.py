"""Visit the rows of a table, those that a row refers to before the row itself."""

from collections.abc import Callable, Iterable, Iterator

from qoqivm.vm.snapshot.layout import Row


def references(row: Row) -> list[int]:
    return [item[0] for item in row if type(item) is list]


def inner_first(starts: Iterable[int], inner: Callable[[int], list[int]]) -> Iterator[int]:
    """Each number reached, once. A cycle is cut where it closes."""
    seen = set()
    path = [(-1, iter(starts))]
    while True:
        number, rest = path[-1]
        for child in rest:
            if child not in seen:
                seen.add(child)
                path.append((child, iter(inner(child))))
                break
        else:
            path.pop()
            if not path:
                return
            yield number
