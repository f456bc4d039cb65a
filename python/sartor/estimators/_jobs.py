"""Runs independent solves side by side, and shows their progress."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

from sartor._native import core

_WORTH_THREADS = 20_000  # entries of data for each job
_WORTH_SHOWING = 2.0  # seconds


def side_by_side(job: Callable[..., Any], items: Sequence[Any], size: int) -> Iterator[Any]:
    """`job(item, threads)` for each item, in order. `size` is the number of entries that each job reads."""
    cores = core.get_default_thread_count() if len(items) > 1 and size >= _WORTH_THREADS else 1
    if cores == 1:
        yield from (job(item, None) for item in items)
        return
    workers = min(cores, len(items))
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(lambda item: job(item, cores // workers), items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # so that Ctrl-C waits for nothing


def with_progress(answers: Iterator[Any], total: int, label: str, verbose: Any) -> list[Any]:
    """All the answers. They are counted on stderr if `verbose` or, if that is None, once they have taken long."""
    started, done, shown = perf_counter(), [], False
    for answer in answers:
        done.append(answer)
        seconds = perf_counter() - started
        if verbose or (verbose is None and seconds > _WORTH_SHOWING and (shown or len(done) < total)):
            shown, end = True, "\n" if len(done) == total else ""
            print(f"\r{label}: {len(done)} of {total} paths, {seconds:.1f} s", end=end, file=sys.stderr, flush=True)
    return done
