"""The page's files, and the few calls that it makes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path
from threading import Lock
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response

from skymodel.controls import Controls
from skymodel.presets import PRESETS
from skymodel.studio.export import Export
from skymodel.studio.guard import OwnPageOnly
from skymodel.studio.messages import MASK, Composition, Look, Moment, Order
from skymodel.studio.previews import Previewer, sun_path
from skymodel.studio.workspace import Workspace
from skymodel.synthesis.generator import Generator
from skyprep import CLOUD_KINDS, SkyError, one_line, projection_named

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def create_app(workspace: Workspace) -> FastAPI:
    """Load the model and draw a first sky, so that a bad run fails before anything is served."""
    generator = Generator(workspace.run, workspace.device)
    previewer = Previewer(generator)
    painted = bytes([128]) * MASK.width**2 if generator.conditioned else None
    previewer.submit(Look(composition=Composition(mask=painted))).result()
    exports: list[Export] = []
    starting = Lock()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        for export in exports:
            export.cancel()
        previewer.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.add_middleware(OwnPageOnly)
    for kind in (SkyError, OSError, OverflowError, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    _serve_page(app)

    def check(order: Order) -> None:
        projection_named(order.projection, order.size)
        generator.conditions(order.composition.controls())

    @app.get("/api/model")
    def model() -> dict[str, Any]:
        sun, cover = generator.conditions(Controls())
        return {
            "name": workspace.run.name if workspace.run else None,
            "conditioned": generator.conditioned,
            "lowest_sun": generator.lowest_sun,
            "sun": sun and asdict(sun),
            "cloud_cover": cover,
            "mask_width": MASK.width,
            "takes_weather": generator.takes_weather,
            "kinds": CLOUD_KINDS,
            "presets": {
                name: asdict(preset) | {"cover": preset.total_cover}
                for name, preset in PRESETS.items()
            },
        }

    @app.post("/api/preview")
    async def preview(look: Look) -> dict[str, Any]:
        return await asyncio.wrap_future(previewer.submit(look))

    @app.post("/api/sun-path")
    def path_of_sun(moment: Moment) -> list[dict[str, float]]:
        return sun_path(moment)

    @app.post("/api/command")
    def command(order: Order) -> dict[str, str]:
        check(order)
        return {"command": workspace.command(order, workspace.save_mask(order))}

    @app.post("/api/export")
    def start_export(order: Order) -> dict[str, Any]:
        check(order)
        with starting:
            if exports and exports[-1].state == "running":
                raise SkyError("an export is already running. Wait for it, or cancel it.")
            exports.append(Export(workspace, order))
        return export_status()

    @app.get("/api/export")
    def export_status() -> dict[str, Any]:
        return exports[-1].status() | {"number": len(exports)} if exports else {"state": "none"}

    @app.delete("/api/export")
    def cancel_export() -> dict[str, Any]:
        if exports:
            exports[-1].cancel()
        return export_status()

    @app.get("/api/export/{number}/{kind}")
    def download(number: int, kind: str) -> FileResponse:
        done = 1 <= number <= len(exports) and exports[number - 1].state == "done"
        path = exports[number - 1].files.get(kind) if done else None
        if not (path and path.is_file()):
            raise HTTPException(404)
        return FileResponse(path, filename=path.name)

    return app


def _serve_page(app: FastAPI) -> None:
    """Read the files once, so that no request leads to the disk."""
    files = {
        path.name: (path.read_bytes(), _TYPES[path.suffix])
        for path in _PAGE.iterdir()
        if path.suffix in _TYPES
    }

    @app.get("/")
    @app.get("/{name}")
    async def page(name: str = "index.html") -> Response:
        if name not in files:
            raise HTTPException(404)
        content, media_type = files[name]
        return Response(content, media_type=media_type)


def _explain(_: Request, error: Exception) -> JSONResponse:
    reason = str(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        reason = f"{str(first['loc'][-1]).replace('_', ' ')}: {first['msg'].lower()}."
    elif isinstance(error, OSError):
        reason = f"{one_line(error)} Start the studio with another --out."
    return JSONResponse({"error": reason}, 400)
