"""The one thread pool. Each piece of work runs on one thread, so results never depend on how many there are."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Below this many values, threads cost more than they save.
_WORTHWHILE = 20_000
_MOST_THREADS = 6


def thread_count() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[T], R], items: Iterable[T], *, size: int | None = None, ahead: int | None = None
) -> Iterator[R]:
    """`work` for every item, in order.

    `size` is roughly how many values one piece of work reads. `ahead` bounds the memory of a stream: at most so many
    items are worked on beyond the one that the caller has.
    """
    threads = min(thread_count(), ahead or _MOST_THREADS)
    if threads < 2 or (size is not None and size < _WORTHWHILE):
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    waiting = deque[Future[R]]()
    try:
        for item in items:
            waiting.append(pool.submit(copy_context().run, work, item))
            if ahead and len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
