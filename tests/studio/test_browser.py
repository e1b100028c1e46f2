import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from skymodel.presets import PRESETS
from skyprep.formats.read import read_sky
from tests.studio.support import CHROMIUM, chromium, decoded, drag, on_dome, running_studio, settle

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def studio(workspace):
    with running_studio(cwd=workspace.folder.parent) as studio:
        yield studio


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, studio):
    """The studio's page, which must raise no error and ask nothing of any other address."""
    address, faults = studio[0], []
    permissions = ["clipboard-read", "clipboard-write"]
    size = {"width": 1024, "height": 768}
    with browser.new_context(permissions=permissions, has_touch=True, viewport=size) as context:
        page = context.new_page()
        page.set_default_timeout(180_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.goto(address)
        settle(page)
        yield page
    assert not faults


def dome_of(page):
    return decoded(page.get_attribute("#dome", "src"))


def whiteness(page, x, y):
    """Red over blue around a point: near 1 in a cloud, and well below in a clear sky."""
    dome = dome_of(page)
    column, row = (int((along + 1) / 2 * len(dome)) for along in (x, y))
    red, _, blue = dome[row - 6 : row + 6, column - 6 : column + 6].mean((0, 1))
    return red / blue


def test_it_listens_on_loopback_only(studio):
    sockets = psutil.Process(studio[1].pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]


def test_a_composed_sky_exports_as_its_copied_command_makes_it(page, workspace, tmp_path):
    page.fill("#cover", "0")
    drag(page, (0, 0), (-0.5, 0))
    # East is on the left, and r = tan(θ/2).
    elevation = 90 - 2 * np.degrees(np.arctan(0.5))
    dome = dome_of(page).sum(-1)
    brightest = np.argwhere(dome >= dome.max() - 6).mean(0) / len(dome)
    assert brightest == pytest.approx([0.5, 0.25], abs=0.02)

    assert whiteness(page, 0.3, -0.2) < 0.75
    page.get_by_label("Paint").check()
    for _ in range(2):
        drag(page, (0.2, -0.3), (0.4, -0.1))
    assert whiteness(page, 0.3, -0.2) > 0.8
    assert whiteness(page, 0.3, 0.4) < 0.75

    page.select_option("#size", "1024")
    page.click("#export")
    page.click("#copy")
    page.wait_for_selector("text=Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, shell=True, check=True, cwd=tmp_path, env=os.environ | {"PATH": path})
    with page.expect_download() as download:
        page.click("text=Download EXR")
    (generated,) = tmp_path.glob("*.exr")
    assert download.value.path().read_bytes() == generated.read_bytes()
    assert (workspace.folder / generated.name).read_bytes() == generated.read_bytes()

    sky = read_sky(generated)
    sun = sky.metadata.sun.direction
    assert (sun.azimuth, sun.elevation) == pytest.approx((90, elevation), abs=0.6)
    # The painted point (0.3, −0.2) is at azimuth 304° and zenith angle 40°.
    red, _, blue = sky.pixels[105:120, 855:875].mean((0, 1))
    assert red / blue > 0.6


def test_an_export_leaves_the_page_usable_and_nothing_behind_when_cancelled(page, workspace):
    before = set(workspace.folder.glob("*"))
    page.fill("#cover", "0")
    page.select_option("#size", "16384")
    page.click("#export")
    page.wait_for_function("() => document.getElementById('progress').value > 0")
    first = page.get_attribute("#dome", "src")
    page.click("#next")
    settle(page)
    assert page.get_attribute("#dome", "src") != first
    page.click("#cancel")
    page.wait_for_selector("text=Export cancelled")
    assert set(workspace.folder.glob("*")) == before


def test_the_keyboard_paints_erases_and_undoes_and_a_reload_keeps_it(page):
    page.fill("#cover", "0")
    page.fill("#elevation", "10")
    page.focus("#surface")
    for keys, cloudy in (
        (["ArrowUp", "b", "Space", "Space"], True),
        (["e", "Space"], False),
        (["Control+z"], True),
    ):
        for key in keys:
            page.keyboard.press(key)
        settle(page)
        assert (whiteness(page, 0, 0) > 0.8) == cloudy
    page.reload()
    settle(page)
    assert page.input_value("#elevation") == "11"
    assert whiteness(page, 0, 0) > 0.8


def test_a_touch_on_the_suns_path_sets_the_time_and_night_is_explained(page):
    page.fill("#cover", "0")
    page.get_by_label("Place and time").check()
    page.wait_for_selector("#hours text")
    page.touchscreen.tap(*on_dome(page, 0, 0.24))
    # At 14.42° east, two hours ahead of UTC, the June sun is due south at 13:04.
    expect(page.locator("#minutes-value")).to_have_text("13:05")
    settle(page, "full")
    assert len(dome_of(page)) == 512

    page.fill("#minutes", "60")
    settle(page)
    expect(page.locator("#problem")).to_contain_text("below the horizon")
    page.fill("#latitude", "78")
    settle(page)
    expect(page.locator("#problem")).to_be_hidden()


def test_a_preset_moves_the_controls_and_the_command_follows_changes_to_them(page):
    page.select_option("#preset", "golden-hour")
    assert float(page.input_value("#elevation")) == PRESETS["golden-hour"].sun[1]
    page.select_option("#kind", "cirrus")
    page.fill("#haze", "0.3")
    page.uncheck("#open-sun")
    settle(page)
    expect(page.locator("#problem")).to_be_hidden()
    page.click("#copy")
    page.wait_for_selector("text=Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    for option in "--preset golden-hour", "--clouds cirrus", "--haze 0.3", "--no-open-sun":
        assert option in command


def test_a_path_in_an_error_is_shown_as_it_is_spelt(page):
    error = "/home/me/skies: Permission denied."
    page.route("**/api/export", lambda route: route.fulfill(status=400, json={"error": error}))
    page.click("#export")
    expect(page.locator("#outcome")).to_have_text(error, use_inner_text=True)
