"""One-line errors for the recipes, as the commands give."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from skyprep.errors import SkyError, one_line


@contextmanager
def plain_errors() -> Iterator[None]:
    """Use it as a decorator, below those of Click."""
    try:
        yield
    except (SkyError, OSError) as error:
        raise click.ClickException(one_line(error)) from error
