"""skyprep simulate"""

from itertools import count
from pathlib import Path

import click

from skyprep.cli.options import PATH


@click.command()
@click.argument("raw", type=PATH, default="raw")
@click.option(
    "--brackets", type=click.IntRange(1), default=120, show_default=True, help="How many skies."
)
@click.option(
    "--size", type=click.IntRange(64), default=320, show_default=True, help="Each frame's width."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Picks the weather and the noise.")
@click.option("--lossless", is_flag=True, help="Compress the frames with lossless JPEG.")
def command(raw: Path, brackets: int, size: int, seed: int, lossless: bool) -> None:
    """Photograph a simulated day into DNG brackets.

    The frames go in RAW (default ./raw), and the true skies in RAW/truth.
    """
    from skyprep.batch.progress import progress
    from skyprep.simulate.day import TRUTH, Day, simulate_day

    finished = count(1)
    with progress("Simulating", brackets) as update:
        files = simulate_day(
            raw,
            brackets=brackets,
            size=size,
            day=Day(seed=seed),
            lossless=lossless,
            on_bracket=lambda: update(next(finished)),
        )
    click.echo(
        f"Wrote {len(files)} bracket{'s' * (len(files) > 1)} of {len(files[0])} frames to {raw},"
        f" and the true skies to {raw / TRUTH}."
    )
