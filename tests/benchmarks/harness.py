"""Time heldout beside a peer, in one run, and check that their answers agree."""

import gc
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Race:
    work: str
    ours: Callable
    peer_name: str
    peer: Callable
    target: float = 2
    """The least that the peer's time over ours should be."""
    agree: Callable | None = None
    """Given both results, raises unless they agree."""
    peer_calls: int = 1
    """The peer's time is multiplied by this, where the work is that many equal calls."""
    memory: tuple[str, int, float] | None = None
    """What to hold our peak against: its name, its bytes, and the most that the ratio should be."""


def best_time(work, budget=2.0, most=15):
    """The fastest of as many calls as fit in the budget, and at least three unless one is long."""
    times = []
    while len(times) < most and (sum(times) < budget or (len(times) < 3 and times[0] < 10)):
        gc.collect()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_bytes(work):
    """The most that Python and NumPy allocate at once, beyond what was there before."""
    gc.collect()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def run(race):
    """One row of the Markdown table."""
    ours, our_result = best_time(race.ours)
    peer, peer_result = best_time(race.peer)
    if race.agree:
        race.agree(our_result, peer_result)
    peer *= race.peer_calls
    peak = peak_bytes(race.ours)
    memory = f"{peak / 1e6:,.0f} MB" if peak > 1e6 else "–"
    if race.memory:
        name, size, most = race.memory
        memory += (
            f", {peak / size:.2f}× {name} (under {most:g}×{', missed' * (peak / size > most)})"
        )
    ratio = peer / ours
    shown = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    target = f"{race.target:.3g}×{', missed' * (ratio < race.target)}"
    cells = [
        race.work,
        f"{ours:.3g} s",
        race.peer_name,
        f"{peer:.3g} s",
        f"{shown}×",
        target,
        memory,
    ]
    return f"| {' | '.join(cells)} |"
