"""The whole chain on simulated captures: RAW brackets in, generated skies out.

python -m pipelines.quickstart [FOLDER] [--minutes M] [--brackets N]
"""

from pathlib import Path

import click

import skymodel
import skyprep
from skyprep.cli.framework import plain_errors


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path), default="demo")
@click.option("--minutes", default=1.0, help="How long to train.")
@click.option("--brackets", default=120, help="How many captures to simulate.")
@plain_errors()
def main(folder: Path, minutes: float, brackets: int) -> None:
    raw, hdr, domes, pyramid, run = (
        folder / name for name in ("raw", "hdr", "domes", "pyramid.zarr", "runs/stylegan")
    )
    click.echo(f"Simulating a day of RAW brackets in {raw}.")
    skyprep.simulate_day(raw, brackets=brackets)
    skyprep.merge_folder(raw, hdr).show(hdr)
    skyprep.reproject_files(hdr, domes, projection="stereographic").show(domes)
    skyprep.build_pyramid(domes, pyramid).show(pyramid)
    skymodel.train(pyramid, run=run, minutes=minutes)

    controls = skymodel.Controls(sun=skyprep.Direction(200, 35), cloud_cover=0.4, seed=7)
    for name, model in ("trained", run), ("engine", None):
        sky, picture = folder / f"{name}.exr", folder / f"{name}.png"
        skymodel.generate(sky, controls, run=model, preview=picture)
        click.echo(f"Wrote {sky}, and {picture} to look at.")


if __name__ == "__main__":
    main()
