"""Progress on standard error: a bar on a terminal, else a line now and then."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

SECONDS_TO_BAR = 0.5
SECONDS_BETWEEN_LINES = 10


def shown(items: Iterable[T], what: str, total: Callable[[], int]) -> Iterable[T]:
    if not sys.stderr.isatty():
        return _in_lines(items, what, cache(total))
    return tqdm(items, what, total(), unit="", unit_scale=True, leave=False, delay=SECONDS_TO_BAR)


def _in_lines(items: Iterable[T], what: str, total: Callable[[], int]) -> Iterator[T]:
    told = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - told >= SECONDS_BETWEEN_LINES:
            print(f"{what}: {done:,} of {max(total(), done):,}.", file=sys.stderr)
            told = time.monotonic()
