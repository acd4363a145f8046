"""Runs calls to a store concurrently."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

# A bucket's requests and a disk's syncs both overlap well.
MAX_CONCURRENT_CALLS = 8

T = TypeVar("T")
R = TypeVar("R")


def map_in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `function(item)` for each of `items`. After a failure, calls that have not started are cancelled."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(MAX_CONCURRENT_CALLS) as executor:
        return list(executor.map(function, items))
