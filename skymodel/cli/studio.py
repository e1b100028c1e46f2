"""`skymodel studio`."""

from importlib.util import find_spec
from pathlib import Path

import click

from skyprep.cli.options import PATH, device_option


@click.command("studio")
@click.option("--run", type=PATH, help="A training run.  [default: the sky engine]")
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8642, or any free one]")
@click.option("--out", type=PATH, default="skies", help="The folder for exports.  [default: skies]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@device_option
def command(
    run: Path | None, port: int | None, out: Path, no_browser: bool, device: str | None
) -> None:
    """Compose a sky in the browser."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise click.ClickException("the studio is an extra. In the clone: pip install '.[studio]'")

    import signal
    import webbrowser
    from threading import Thread

    from skymodel.studio.server import serve

    def ready(address: str) -> None:
        click.echo(f"The studio is at {address} (Ctrl+C stops it).")
        if not no_browser:  # some browsers do not return until they are closed
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    # Closing the terminal stops it in good order too, so that no partial export is left.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    serve(run, port=port, out=out, device=device, ready=ready)
