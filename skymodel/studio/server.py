"""Serving the studio on loopback."""

import gc
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from skymodel.studio.app import create_app
from skymodel.studio.workspace import Workspace
from skyprep import SkyError
from skyprep.support.atomic import check_writable
from skyprep.support.partials import remove_abandoned
from skyprep.support.threads import core_count

HOST, USUAL_PORT = "127.0.0.1", 8642


def serve(
    run: Path | str | None = None,
    *,
    port: int | None = None,
    out: Path | str = "skies",
    device: str | None = None,
    ready: Callable[[str], object] = print,
) -> None:
    """Serve the studio until interrupted. `ready` gets its address, and exports go into `out`.

    Port 0 is any free one. So is None, if the usual port is taken.
    """
    check_writable(Path(out))
    remove_abandoned(Path(out))
    if run:
        import torch

        # Its threads wait for each other after every small step, so one on a busy core stalls all.
        torch.set_num_threads(max(1, core_count() // 4))
    with _listen(port) as listener:
        app = create_app(
            Workspace(Path(out).resolve(), Path(run).resolve() if run else None, device)
        )
        gc.freeze()  # or a preview would now and then wait for a search of all that is imported
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=3)
        with suppress(KeyboardInterrupt):
            ready(f"http://{HOST}:{listener.getsockname()[1]}/")
            uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise SkyError(f"port {port} is taken or reserved. Choose another with --port.") from error
    # Otherwise an answer's body can wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
