"""Timing two things side by side."""

import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil


class Usage(NamedTuple):
    seconds: float
    peak_gb: float


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest wall time of several calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_process(command: Sequence[str | Path], cwd: Path | None = None) -> Usage:
    """Run a whole process quietly, and return its wall time and sampled peak memory."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(word) for word in command], cwd=cwd, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(time.perf_counter() - start, peak / 1e9)


def report(task: str, ours: float, peer_name: str, peer: float, target: float) -> None:
    """Print how many times faster we are, from the seconds that each took for the same work."""
    ratio = peer / ours
    verdict = "met" if ratio >= target else "MISSED"
    times = f"skydome {ours:.4g} s, {peer_name} {peer:.4g} s"
    print(f"{task}: {times}: {ratio:.1f}× (target {target:g}×, {verdict})", flush=True)
