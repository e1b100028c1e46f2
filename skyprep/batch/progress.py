"""A progress bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of finished jobs."""
    if not sys.stderr.isatty():
        yield _log_lines(title, total)
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Rich moves printed lines above the bar, which is wrong where they were meant for a file.
    console, on_screen = Console(stderr=True), sys.stdout.isatty()
    with Progress(*columns, console=console, transient=True, redirect_stdout=on_screen) as bar:
        task = bar.add_task(title, total=total)
        yield lambda finished: bar.update(task, completed=finished)


def _log_lines(title: str, total: int) -> Callable[[int], None]:
    started = shown = time.monotonic()

    def update(finished: int) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            left = (shown - started) * (total - finished) / finished
            print(f"{title}: {finished}/{total}, {left:.0f} s left", file=sys.stderr)

    return update
