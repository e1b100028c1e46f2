"""Train the shipped CloudNet from the 57 stock skies that docs/model-card.md lists.

    python -m pipelines.shipped_model SKIES FOLDER [--kimg K]

The weights end up in FOLDER/cloudnet. To ship them, copy that over skymodel/weights/cloudnet.
Running it again carries on, up to the total of --kimg.
"""

from pathlib import Path

import click

import skymodel
import skyprep
from skyprep.batch.report import Report
from skyprep.cli.framework import plain_errors
from skyprep.errors import SkyError

HELD_OUT = (
    "aristea_wreck",
    "table_mountain",
    "wasteland_clouds",
    "overcast_soil",
    "resting_place",
    "approaching_storm",
)
KIMG = 200


def train_as_shipped(
    model: str, pyramid: Path, run: Path, kimg: float, export: Path | None
) -> None:
    """Both shipped networks leave out the same sites."""
    entries = skyprep.Pyramid(pyramid).catalogue
    groups = {entry.group for entry in entries if entry.name.startswith(HELD_OUT)}
    config = {"held_out_groups": sorted(groups) or None, "batch": 8}
    skymodel.train(pyramid, model=model, run=run, kimg=kimg, config=config).check_finished()
    if export:
        skymodel.load_model(run).export(export)
        click.echo(f"Wrote {export}.")


@click.command(help=__doc__)
@click.argument("skies", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--kimg", default=KIMG, type=float, help="Thousands of patches to train on.")
@plain_errors()
def main(skies: Path, folder: Path, kimg: float) -> None:
    domes, pyramid = folder / "domes", folder / "pyramid.zarr"
    _require(skyprep.reproject_files(skies, domes, projection="stereographic", size=512), domes)
    _require(skyprep.build_pyramid(domes, pyramid), pyramid)
    train_as_shipped("cloudnet", pyramid, folder / "run", kimg, folder / "cloudnet")


def _require(report: Report, destination: Path) -> None:
    """A run cannot take on further skies, so it must not start without some."""
    report.show(destination)
    if report.failures:
        raise SkyError("some skies failed, so nothing was trained. Replace or remove them.")


if __name__ == "__main__":
    main()
