"""The entry point of `skyprep`."""

import atexit
import gc
import io
import sys

import click

from skyprep.cli.framework import LazyGroup

COMMANDS = ("simulate", "merge", "calibrate", "reproject", "sun", "build-pyramid", "inspect")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@click.group(cls=LazyGroup, package="skyprep.cli", names=COMMANDS)
@click.version_option(package_name="skydome")
def main() -> None:
    """Turn RAW brackets and HDR skies into a training pyramid."""
    # Imports make many objects and no garbage. Searching them takes a third of a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names the terminal cannot show
