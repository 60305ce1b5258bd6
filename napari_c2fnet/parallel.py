"""Using several cores for work on many images. Decoding and OpenCV let go of Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

THREADS = min(os.process_cpu_count() or 1, 4)
"""More would hold more large images in memory, and ask for a video's frames too far out of turn."""


def in_threads[T, R](
    work: Callable[[T], R], items: Iterable[T], threads: int = THREADS
) -> Iterator[tuple[T, Future[R]]]:
    """Each item, in order, with the future of `work(item)`. Only a few run ahead."""
    running: deque[tuple[T, Future[R]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append((item, pool.submit(work, item)))
            if len(running) > 2 * threads:
                yield running.popleft()
        yield from running
