"""The one training loop."""

import math
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import torch

from skymodel.training.checkpoint import Progress, save_checkpoint
from skymodel.training.hardware import keep_freed_memory
from skymodel.training.objective import Objective, Step
from skymodel.training.reporting import Reporter
from skyprep.threads import core_count

_TORCH_STREAM = 2**31


@dataclass(frozen=True)
class Budget:
    """When to stop, counted over all of a run's sittings."""

    images: float = math.inf
    seconds: float = math.inf

    def share_used(self, progress: Progress) -> float:
        return max(progress.images / self.images, progress.seconds / self.seconds)


def run_loop(
    objective: Objective, run: Path, progress: Progress, budget: Budget, reporter: Reporter | None
) -> Progress:
    """Train until the budget is used or a signal asks to stop. Only the leader has a reporter.

    Raises FloatingPointError, without saving, when a loss or a weight is not finite.
    """
    settings, hardware = objective.setup.settings, objective.setup.hardware
    saved_at, origin = progress.seconds, time.perf_counter() - progress.seconds
    with _stop_request() as stop, closing(batches(objective, progress)) as upcoming:
        while True:
            asked = time.perf_counter()
            step, batch = next(upcoming)
            waited = time.perf_counter() - asked
            losses = take_step(objective, step, batch)

            # All processes must agree on the time, on stopping and on failure.
            clock = [time.perf_counter() - origin - progress.seconds, stop.is_set()]
            shared = torch.cat([torch.stack([*losses.values()]), _floats(clock, hardware.device)])
            hardware.average([shared])
            *values, took, stopping = shared.tolist()
            named = dict(zip(losses, values, strict=True))
            for name, value in named.items():
                if not math.isfinite(value):
                    raise FloatingPointError(f"the {name} loss of step {step.index + 1}")

            images = step.images + settings.batch * hardware.size
            progress = Progress(step.index + 1, images, progress.seconds + took)
            share = budget.share_used(progress)
            done = share >= 1 or stopping > 0
            if reporter:
                reporter.step(progress, share, named | {"seconds_waiting_for_data": waited})
                if done or progress.seconds - saved_at >= settings.checkpoint_seconds:
                    save_checkpoint(run, objective, progress)
                    reporter.saved(objective, progress)
                    saved_at = progress.seconds
            if done:
                return progress


def take_step(objective: Objective, step: Step, batch: Any) -> dict[str, torch.Tensor]:
    """Seed PyTorch from the step, learn, and update the average. Returns the losses."""
    seed = int(step.rng(_TORCH_STREAM).integers(2**63))
    torch.default_generator.manual_seed(seed)
    if objective.setup.device.type == "cuda":
        torch.cuda.manual_seed(seed)
    losses = objective.learn(step, batch)
    objective.update_average(step)
    return {name: loss.detach().float() for name, loss in losses.items()}


def batches(objective: Objective, start: Progress) -> Generator[tuple[Step, Any], None, None]:
    """Yield the steps after `start` with their data, which spare cores load ahead for a GPU."""
    settings, hardware = objective.setup.settings, objective.setup.hardware
    stride = settings.batch * hardware.size
    steps = (
        Step(start.steps + done, start.images + done * stride, settings.seed, hardware.rank)
        for done in count()
    )
    keep_freed_memory()
    workers = 1 if hardware.device.type == "cpu" else min(core_count(), 8)
    with ThreadPoolExecutor(workers) as pool:
        loading = ((step, pool.submit(objective.load, step)) for step in steps)
        pending = deque(islice(loading, workers))
        for later in loading:
            step, batch = pending.popleft()
            pending.append(later)
            yield step, batch.result()


def _floats(values: list[float], device: torch.device) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


@contextmanager
def _stop_request() -> Iterator[threading.Event]:
    """Turn Ctrl-C and a scheduler's SIGTERM into a flag, so that the step ends and is saved."""
    stop = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
