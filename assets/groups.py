from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def in_groups(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """As `itertools.batched`, which Python 3.11 lacks."""
    items = iter(items)
    return iter(lambda: list(islice(items, size)), [])
