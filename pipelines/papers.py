"""Repeat four experiments of the papers, small enough for one CPU core.

    python -m pipelines.papers FOLDER

Each prints a Markdown table and leaves its data, runs and pictures in FOLDER. Running it again
carries on from there. docs/experiments.md sets the results beside the papers' claims.
"""

import os
from pathlib import Path

import click
import torch

from pipelines.experiments import energy, equal_time, memorisation, sparse_clouds
from pipelines.experiments.lab import Lab, Table
from skyprep.cli.framework import plain_errors
from skyprep.cli.options import PATH

EXPERIMENTS = {
    "energy": energy.run,
    "sparse-clouds": sparse_clouds.run,
    "equal-time": equal_time.run,
    "memorisation": memorisation.run,
}


def markdown(table: Table) -> str:
    columns = list(dict.fromkeys(name for row in table for name in row))
    cells = [[row.get(name, "") for name in columns] for row in table]
    lines = [columns, ["---"] * len(columns), *cells]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(value: object) -> str:
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)


@click.command(help=__doc__)
@click.argument("folder", type=PATH)
@click.option("--only", type=click.Choice(list(EXPERIMENTS)), multiple=True)
@click.option(
    "--scale", type=click.FloatRange(0, min_open=True), default=1, help="Multiply training times."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the training runs.")
@click.option(
    "--skies", type=PATH, help="Real lat-long skies.  [default: $SKYDOME_TEST_DATA/skies, if set]"
)
@plain_errors()
def main(folder: Path, only: tuple[str, ...], scale: float, seed: int, skies: Path | None) -> None:
    torch.set_num_threads(1)  # threads that wait for each other would count as CPU time
    if not skies and (data := os.environ.get("SKYDOME_TEST_DATA")):
        skies = Path(data, "skies")
    lab = Lab(folder, scale, seed, skies)
    for name in only or EXPERIMENTS:
        click.echo(f"\n## {name}\n\n{markdown(EXPERIMENTS[name](lab))}")


if __name__ == "__main__":
    main()
