"""What both commands share: lazy subcommands and one-line errors."""

from importlib import import_module
from typing import Any

import click

from skyprep.errors import SkyError, one_line


class LazyGroup(click.Group):
    """Finds `build-pyramid` as `command` in the module `package.build_pyramid`."""

    def __init__(self, *args: Any, package: str, names: tuple[str, ...], **kwargs: Any) -> None:
        super().__init__(*args, context_settings={"help_option_names": ["-h", "--help"]}, **kwargs)
        self.package, self.names = package, names

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.names:
            return None
        return import_module(f"{self.package}.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (SkyError, OSError) as error:
            raise click.ClickException(one_line(error)) from error
