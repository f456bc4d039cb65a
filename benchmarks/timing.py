"""Times a solver in a process that can be stopped, and prints the results."""

import math
import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from time import perf_counter, process_time
from typing import Any, NamedTuple

ACCURACY, OUR_LIMIT = 1e-6, 20
MOST_REPEATS, SECONDS_OF_REPEATS = 200, 0.1
PATIENCE, LEAST_PATIENCE = 6, 0.8  # a peer gets this many times our time, and at least this many seconds


class Timing(NamedTuple):
    """`seconds` is infinite for a solver that gave no accurate answer, and then `note` says why."""

    seconds: float
    note: str = ""
    tolerance: Any = None

    def __str__(self) -> str:
        return self.note or milliseconds(self.seconds)


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:.3g}" if seconds < 0.1 else f"{1e3 * seconds:,.0f}"


def timed(job: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = perf_counter()
    answer = job(*arguments)
    return perf_counter() - started, answer


def _search(solve: Callable[[Any], Any], tolerances: Iterable[Any], error: Callable[[Any], float]) -> Iterator[Any]:
    """The best outcome so far, after each solve. None says that a first solve has ended, and is being judged."""
    for tolerance in tolerances:
        best, answer = timed(solve, tolerance)
        yield None
        if error(answer) <= ACCURACY:
            yield Timing(best, "", tolerance)
            end = perf_counter() + SECONDS_OF_REPEATS
            for _ in range(MOST_REPEATS if best < 0.5 else 0):
                seconds, answer = timed(solve, tolerance)
                best = min(best, seconds) if error(answer) <= ACCURACY else best
                yield Timing(best, "", tolerance)
                if perf_counter() > end:
                    break
            return
        yield Timing(math.inf, "inexact")


def _send_all(outcomes: Iterator[Timing], pipe: Connection) -> None:
    os.setpgid(0, 0)  # so that a program that it starts is stopped with it
    warnings.simplefilter("ignore")
    for outcome in outcomes:
        pipe.send(outcome)


def time_to_accuracy(
    solve: Callable[[Any], Any], tolerances: Iterable[Any], error: Callable[[Any], float], limit: float
) -> Timing:
    """The best time of `solve` at the first tolerance whose answer is accurate. Each solve gets `limit` seconds."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_send_all, args=(_search(solve, tolerances, error), theirs))
    child.start()
    theirs.close()
    outcome = news = Timing(math.inf)
    try:
        while ours.poll(limit if news else None):
            outcome = (news := ours.recv()) or outcome
    except EOFError:
        child.join()
        return Timing(math.inf, "failed") if child.exitcode else outcome
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.join()
    return Timing(math.inf, f"> {milliseconds(limit)}") if outcome.seconds == math.inf else outcome


def race(
    solve: Callable[[float], Any],
    peers: dict[str, list[Any]],
    tolerances: Sequence[Any],
    error: Callable[[Any], float],
    patience: float = PATIENCE,
) -> dict[str, Any]:
    """A race's record. Where no peer was accurate, its `peer` is None and `theirs` the time that each was given."""
    default = time_to_accuracy(solve, [ACCURACY], error, OUR_LIMIT)
    if default.note:
        raise RuntimeError(f"sartor: {default.note}")
    ours = min(default, time_to_accuracy(solve, [tol for tol in tolerances if tol > ACCURACY], error, OUR_LIMIT))
    patience = max(patience * ours.seconds, LEAST_PATIENCE)
    best, winner, others, needed = math.inf, None, {}, None
    for peer, ways in peers.items():
        for place, way in enumerate(ways):
            # The margin is for a first solve's cold memory.
            timing = time_to_accuracy(way, tolerances, error, min(patience, 1.3 * best + 0.02))
            others[f"{peer} {place + 1}"] = str(timing)
            if timing.seconds < best:
                best, winner, needed = timing.seconds, peer, timing.tolerance
    if winner is None and not any(note.startswith(">") for note in others.values()):
        raise RuntimeError(f"no peer is installed that gives an accurate answer: {others}")
    return {
        "default": default.seconds,
        "ours": ours.seconds,
        "theirs": min(best, patience),
        "peer": winner,
        "tolerance": needed,
        "all": others,
    }


def alone(solve: Callable[[], Any], repeats: int) -> dict[str, Any]:
    """The record of sartor's best run, in this process, where a profiler sees it. `solve` returns a result."""
    runs = []
    for _ in range(repeats):
        started = process_time()
        seconds, result = timed(solve)
        runs.append((seconds, process_time() - started))
    seconds, busy = map(min, zip(*runs, strict=True))
    note = f"CPU {milliseconds(busy)} ms, {result.status} after {result.iterations} iterations of {result.method}"
    return {"ours": seconds, "note": note}


def markdown_row(cells: Iterable[Any]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def markdown_header(labels: Sequence[str], figures: Sequence[str]) -> str:
    return markdown_row([*labels, *figures]) + "\n|" + "---|" * len(labels) + "---:|" * len(figures)


def print_row(cells: Iterable[Any]) -> None:
    print(markdown_row(cells), flush=True)


def print_header(labels: Sequence[str], figures: Sequence[str]) -> None:
    print(markdown_header(labels, figures))
