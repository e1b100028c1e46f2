"""A real studio process, and a browser to use it with."""

import re
import shutil
import subprocess
import sys
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, Page, sync_playwright

Point = tuple[float, float]
CHROMIUM = shutil.which("chromium")
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@contextmanager
def running_studio(
    *options: str, cwd: Path | None = None
) -> Iterator[tuple[str, subprocess.Popen]]:
    """Yield the address and the process of `skymodel studio`."""
    command = [sys.executable, "-m", "skymodel", "studio", "--port", "0", "--no-browser", *options]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            (address,) = re.findall(r"http://\S+", process.stdout.readline())
            yield address, process
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


def settle(page: Page, quality: str | None = None) -> None:
    """Wait until the pictures show the last change."""
    wanted = f'[data-quality="{quality}"]' if quality else ""
    page.wait_for_selector(f'#stage[aria-busy="false"]{wanted}')


def on_dome(page: Page, x: float, y: float) -> Point:
    """Return the page's coordinates of a point on the dome, whose horizon has radius 1."""
    box = page.locator("#dome").bounding_box()
    assert box
    return box["x"] + (x + 1) / 2 * box["width"], box["y"] + (y + 1) / 2 * box["height"]


def drag(page: Page, start: Point, end: Point) -> None:
    page.mouse.move(*on_dome(page, *start))
    page.mouse.down()
    page.mouse.move(*on_dome(page, *end), steps=2)
    page.mouse.up()
    settle(page)


def decoded(data_url: str) -> np.ndarray:
    return np.asarray(Image.open(BytesIO(b64decode(data_url.split(",")[1]))), float)
