"""Find Python's name for a declared one: `unit_cents` for `unitCents`, `from_` for `from`."""

from collections.abc import Mapping
from functools import lru_cache

from qoqivm.vm.json.read import loosely


@lru_cache(maxsize=1024)
def paired(declared: tuple[str, ...], own: tuple[str, ...]) -> Mapping[str, str]:
    """The own name of each declared one that has one. An exact match comes first."""
    pairs = {name: name for name in declared if name in own}
    spare = [name for name in own if name not in pairs]
    for name in (name for name in declared if name not in own):
        if found := next((each for each in spare if loosely(each) == loosely(name)), None):
            spare.remove(found)
            pairs[name] = found
    return pairs
