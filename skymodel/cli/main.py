"""The entry point of `skymodel`."""

import click

from skyprep.cli.framework import LazyGroup

COMMANDS = ("train", "generate", "evaluate", "studio")


@click.group(cls=LazyGroup, package="skymodel.cli", names=COMMANDS)
@click.version_option(package_name="skydome")
def main() -> None:
    """Train sky models and generate HDR skies."""
