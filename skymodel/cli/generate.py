"""`skymodel generate`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from skymodel.presets import PRESETS
from skyprep import SkyError
from skyprep.cli.options import DIRECTION, PATH, PROJECTION, SITE, SIZE, TIME, device_option

_SHARE, _SEED = click.FloatRange(0, 1), click.IntRange(0)
# Spelt out, as the engine's list would make --help wait for NumPy.
KINDS = "cumulus, congestus, storm, stratocumulus, stratus, altocumulus, cirrus"


def _wind(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        azimuth, speed = map(float, text.replace("−", "-").split(","))
    except ValueError as error:
        raise click.BadParameter(
            f"expected the azimuth that it blows from and m/s, such as 270,8, not {text!r}."
        ) from error
    return azimuth, speed


@click.command("generate", context_settings={"show_default": True})
@click.argument("out", type=PATH, metavar="[OUT.exr]", required=False)
@click.option("--run", type=PATH, help="A training run.  [default: the sky engine]")
@click.option("--preset", metavar="NAME", help=f"{', '.join(PRESETS)}. Other options override it.")
@click.option("--sun", type=DIRECTION, help="The sun's azimuth and elevation, in degrees.")
@click.option("--at", type=TIME, help="A time with its zone, to place the sun. Needs --site.")
@click.option("--site", type=SITE, help="Degrees north and east.")
@click.option("--cloud-cover", type=_SHARE, help="The share of the sky that has cloud.")
@click.option("--cloud-mask", type=PATH, help="A square or 2:1 picture, white where clouds go.")
@click.option("--clouds", metavar="KIND[:COVER],...", help=f"Up to three layers of {KINDS}.")
@click.option("--haze", type=float, help="Aerosol depth: 0.03 is crisp, 0.5 milky, 1.5 the most.")
@click.option("--wind", metavar="AZ,M_PER_S", callback=_wind, help="Where from, and how fast.")
@click.option("--open-sun/--no-open-sun", default=None, help="Keep clouds away from the sun.")
@click.option("--seed", type=_SEED, default=0)
@click.option("--proj", "projection", type=PROJECTION, default="latlong")
@click.option("--size", type=SIZE, default=2048, help="The width in pixels.")
@click.option("--count", type=click.IntRange(1), help="Skies from consecutive seeds.")
@click.option("--until", type=TIME, help="The last time of a time-lapse.")
@click.option("--every", type=click.FloatRange(0, min_open=True), help="Minutes between frames.")
@click.option("--blend-seed", type=_SEED, help="A second seed to blend towards.")
@click.option("--blend", type=_SHARE, help="How far to blend.  [default: 0.5]")
@click.option("--truncation", type=click.FloatRange(0, 2), default=1.0, help="Lower is plainer.")
@click.option("--ground", type=click.Choice(["plain", "mirror", "black"]), default="plain")
@click.option("--no-sun", is_flag=True, help="Leave the disc out, for use with a sun lamp.")
@click.option("--preview", type=PATH, metavar="OUT.png", help="Also write a picture to look at.")
@click.option("--sheet", type=PATH, metavar="OUT.png", help="Show 12 seeds, or --count, on a page.")
@device_option
def command(out: Path | None, cloud_mask: Path | None, no_sun: bool, **options: Any) -> None:
    """Generate an HDR sky, with a file that describes its sun.

    The seed picks the sun and the weather where they are not given. With --sheet, OUT.exr may be
    left out.
    """
    if not out and (options["preview"] or not options["sheet"]):
        raise click.UsageError("name the OUT.exr to write. Only --sheet works without one.")

    from skymodel.cloud_mask import CloudMask
    from skymodel.controls import Controls

    if options["blend"] is None:
        options["blend"] = 0.0 if options["blend_seed"] is None else 0.5
    asked = {
        field.name: options.pop(field.name) for field in fields(Controls) if field.name in options
    }
    if cloud_mask:
        asked["cloud_mask"] = CloudMask.read(cloud_mask, options["projection"])
    try:
        controls = Controls(**asked)
    except SkyError as error:
        raise click.UsageError(str(error)) from error

    from rich.console import Console
    from rich.progress import Progress

    from skymodel.synthesis.api import generate

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Generating", total=1)
        written = generate(
            out,
            controls,
            sun=not no_sun,
            progress=lambda share: bar.update(task, completed=share),
            **options,
        )
    if options["sheet"]:
        click.echo(f"Wrote {options['sheet']}.")
    if written:
        click.echo(f"Wrote {written[0]}" + (f" to {written[-1]}." if len(written) > 1 else "."))
