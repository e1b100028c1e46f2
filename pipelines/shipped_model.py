"""Train the shipped CloudNet from the 57 stock skies that docs/model-card.md lists.

    python -m pipelines.shipped_model SKIES FOLDER [--kimg K]

The weights end up in FOLDER/cloudnet. To ship them, copy that over skymodel/weights/cloudnet.
"""

from pathlib import Path

import click

import skymodel
import skyprep

HELD_OUT = (
    "aristea_wreck",
    "table_mountain",
    "wasteland_clouds",
    "overcast_soil",
    "resting_place",
    "approaching_storm",
)
KIMG = 200


def shipped_config(pyramid: Path) -> dict[str, object]:
    """Return the settings of both shipped networks, which leave out the same sites."""
    entries = skyprep.Pyramid(pyramid).catalogue
    groups = {entry.group for entry in entries if entry.name.startswith(HELD_OUT)}
    return {"held_out_groups": sorted(groups), "batch": 8}


@click.command(help=__doc__)
@click.argument("skies", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--kimg", default=KIMG, type=float, help="Thousands of patches to train on.")
def main(skies: Path, folder: Path, kimg: float) -> None:
    domes, pyramid, run = folder / "domes", folder / "pyramid.zarr", folder / "run"
    skyprep.reproject_files(skies, domes, projection="stereographic", size=512).show(domes)
    skyprep.build_pyramid(domes, pyramid).show(pyramid)
    config = shipped_config(pyramid)
    if skymodel.train(pyramid, model="cloudnet", run=run, kimg=kimg, config=config).finished:
        skymodel.load_model(run).export(folder / "cloudnet")


if __name__ == "__main__":
    main()
