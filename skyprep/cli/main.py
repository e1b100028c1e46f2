"""The entry point of `skyprep`."""

import click

from skyprep.cli.framework import LazyGroup

COMMANDS = ("simulate", "merge", "calibrate", "reproject", "sun", "build-pyramid", "inspect")


@click.group(cls=LazyGroup, package="skyprep.cli", names=COMMANDS)
@click.version_option(package_name="skydome")
def main() -> None:
    """Turn RAW brackets and HDR skies into a training pyramid."""
