"""A cache whose missing values are made together, as reading many queries costs little more than reading one."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Generic, TypeVar

Value = TypeVar("Value")

MOST_REMEMBERED = 20_000
_LONGEST_KEY = 1_000  # characters


class RecentValues(dict[str, Value], Generic[Value]):
    """The values that were used last, the oldest first."""

    def of(self, keys: Iterable[str], make: Callable[[list[str]], Iterable[Value]]) -> dict[str, Value]:
        """The values of some `keys`. One call of `make` gives those that are missing, which push out the oldest."""
        wanted = dict.fromkeys(keys)
        found = {key: self.pop(key) for key in wanted if key in self}
        if missing := [key for key in wanted if key not in found]:
            found.update(zip(missing, make(missing), strict=True))
        self.update((key, value) for key, value in found.items() if len(key) <= _LONGEST_KEY)
        if len(self) > MOST_REMEMBERED:
            surplus = len(self) - MOST_REMEMBERED * 9 // 10
            for key in list(islice(self, surplus)):
                del self[key]
        return found
