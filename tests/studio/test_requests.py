import json
import shlex
import signal
import socket
from base64 import b64encode
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
import torch
from click.testing import CliRunner
from fastapi.testclient import TestClient

from skymodel.cli.main import main
from skymodel.scenes import opacity_on, scene_of
from skymodel.studio.app import create_app
from skymodel.studio.export import Export
from skymodel.studio.messages import MASK, Composition, Look, Order
from skymodel.studio.previews import Previewer
from skymodel.studio.worker import Job, carry_out
from skymodel.synthesis.generator import Generator
from skymodel.training.api import train
from skyprep import Equisolid
from tests.studio.support import decoded, running_studio
from tests.training.support import TINY, mixed_skies, store_of

CLEAR = {"sun": {"azimuth": 90, "elevation": 30}, "cloud_cover": 0}
SANTIAGO = {"at": "2027-12-21T09:00:00-03:00", "site": {"latitude": -33.45, "longitude": -70.67}}
RAMP = b64encode(bytes(range(256)) * MASK.width).decode()


def preview(client, composition, **look):
    return client.post("/api/preview", json={"composition": composition, **look})


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:8000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example:8642", "Origin": "http://rebound.example:8642"},
        {"Host": "localhost.rebound.example"},
    ],
)
def test_other_origins_are_refused(client, headers):
    assert client.get("/", headers=headers).status_code == 403
    order = {"composition": CLEAR}
    assert client.post("/api/export", json=order, headers=headers).status_code == 403
    assert client.get("/api/export").json() == {"state": "none"}


def test_its_own_page_is_served_through_a_tunnel_and_cannot_be_framed(client):
    answer = client.get("/", headers={"Host": "localhost:9000", "Origin": "http://localhost:9000"})
    assert "Skydome Studio" in answer.text
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "address", ["/..%2fapp.py", "/%2e%2e/app.py", "/app.py", "/docs", "/api/export/1/image"]
)
def test_an_address_names_no_file(client, address):
    assert client.get(address).status_code == 404


def test_a_request_names_no_file(client, tmp_path):
    name = str(tmp_path / "chosen.exr")
    for order in (
        {"composition": CLEAR, "path": name},
        {"composition": CLEAR, "run": name},
        {"composition": CLEAR, "projection": name},
        {"composition": {"mask": name}},
    ):
        assert client.post("/api/export", json=order).status_code == 400
    assert client.get("/api/export").json() == {"state": "none"}


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ({"size": 32768}, "16384"),
        ({"size": 101}, "even width"),
        ({"composition": {"cloud_cover": 2}}, "cloud cover"),
        ({"composition": {"preset": "noonish"}}, "unknown preset"),
        ({"composition": {"haze": 9}}, "haze"),
        ({"composition": {"mask": "AAAA"}}, "mask"),
        ({"composition": {"moment": SANTIAGO | {"at": "2027-12-21T09:00"}}}, "timezone"),
        ({"composition": {"moment": SANTIAGO | {"at": "2027-12-21T01:00-03:00"}}}, "horizon"),
    ],
)
def test_a_bad_order_is_explained(client, order, cause):
    answer = client.post("/api/export", json={"composition": CLEAR} | order)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]


def test_a_large_request_is_refused_unread(client):
    assert client.post("/api/preview", content=bytes(1 << 20)).status_code == 413


def test_one_stop_doubles_the_light_in_every_picture(client):
    dark, light = (preview(client, CLEAR, stops=stops).json()["images"] for stops in (-2, -1))
    for name in ("dome", "panorama", "spheres"):
        first, second = (
            ((np.median(decoded(images[name])) / 255 + 0.055) / 1.055) ** 2.4
            for images in (dark, light)
        )
        assert second / first == pytest.approx(2, rel=0.06)


def test_a_full_preview_is_given_up_for_a_newer_composition():
    previewer = Previewer(Generator())
    full = previewer.submit(Look(composition=CLEAR, draft=False))
    draft = previewer.submit(Look(composition=CLEAR | {"seed": 1}))
    assert full.result() == {"outdated": True}
    assert draft.result()["draft"]


@pytest.mark.parametrize("seed", range(4, 8))
def test_painting_keeps_the_layers_that_the_seed_picked(seed):
    plain = Composition(seed=seed, cloud_cover=0.4)
    painted = plain.model_copy(update={"mask": bytes([102]) * MASK.width**2})
    before, after = (opacity_on(Equisolid(96), scene_of(c.controls())) for c in (plain, painted))
    assert abs(after - before).mean() < 0.25 * before.mean()


def test_the_suns_path_peaks_where_the_solstice_puts_it(client):
    path = client.post("/api/sun-path", json=SANTIAGO).json()
    noon = max(path, key=lambda place: place["elevation"])
    assert noon["elevation"] == pytest.approx(90 - 33.45 + 23.44, abs=0.1)
    assert np.cos(np.radians(noon["azimuth"])) > 0.99


@pytest.mark.parametrize(
    "asked",
    [
        {"composition": CLEAR | {"ground": "mirror", "seed": 7}, "sun_disc": False},
        {
            "composition": {"moment": SANTIAGO, "mask": RAMP, "cloud_cover": 0.4, "seed": 4},
            "projection": "equisolid",
        },
        {
            "composition": {
                "preset": "golden-hour",
                "clouds": "cirrus",
                "haze": 0,
                "open_sun": False,
            }
        },
    ],
)
def test_the_command_carries_every_setting(workspace, asked, drafts, tmp_path, monkeypatch):
    order, exported = Order(**asked, size=64), tmp_path / "exported.exr"
    mask = workspace.save_mask(order)
    carry_out(Job(workspace=workspace, order=order, mask=mask, path=exported))
    monkeypatch.chdir(tmp_path)
    words = shlex.split(workspace.command(order, mask))
    assert CliRunner().invoke(main, words[1:]).exit_code == 0
    assert Path(words[2]).read_bytes() == exported.read_bytes()


def test_earlier_exports_and_retouched_masks_are_kept(workspace):
    order = Order(composition={"mask": RAMP})
    mask, image = workspace.save_mask(order), workspace.new_path(order)
    assert workspace.save_mask(order) == mask
    for path in (mask, image):
        path.write_bytes(b"mine")
    assert workspace.new_path(order) != image
    assert workspace.save_mask(order) != mask
    assert mask.read_bytes() == b"mine"


def test_a_file_that_appears_during_an_export_is_kept(workspace, tmp_path):
    workspace, order = replace(workspace, folder=tmp_path), Order(composition=CLEAR, size=16)
    theirs = workspace.new_path(order)
    export = Export(workspace, order)
    theirs.write_bytes(b"mine")
    export.wait()
    assert theirs.read_bytes() == b"mine"
    assert json.loads(export.files["sun"].read_text())["image"] == export.files["image"].name
    assert set(tmp_path.iterdir()) == {theirs, *export.files.values()}


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="no such signal here")
def test_closing_the_terminal_leaves_no_partial_export(tmp_path):
    with running_studio("--out", str(tmp_path)) as (address, process):
        order = {"composition": CLEAR, "size": 16384}
        assert httpx.post(f"{address}api/export", json=order, trust_env=False).is_success
        assert list(tmp_path.iterdir())
        process.send_signal(signal.SIGHUP)
        process.wait()
    assert not list(tmp_path.iterdir())


def test_a_killed_studios_export_is_cleared_by_the_next(workspace, tmp_path):
    with running_studio("--out", str(tmp_path)) as (address, process):
        order = {"composition": CLEAR, "size": 16384}
        assert httpx.post(f"{address}api/export", json=order, trust_env=False).is_success
        for each in process, *psutil.Process(process.pid).children():
            each.kill()
        process.wait()
    assert list(tmp_path.iterdir())
    Export(replace(workspace, folder=tmp_path), Order(composition=CLEAR)).cancel()
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_explained(workspace, tmp_path):
    (tmp_path / "file").touch()
    app = create_app(replace(workspace, folder=tmp_path / "file" / "skies"))
    with TestClient(app, base_url="http://localhost") as client:
        assert "--out" in client.post("/api/export", json={"composition": CLEAR}).json()["error"]


def test_a_failed_export_says_why_and_leaves_nothing(workspace, tmp_path):
    export = Export(
        replace(workspace, folder=tmp_path, run=tmp_path / "gone"), Order(composition={})
    )
    export.wait()
    assert export.state == "failed"
    assert "gone" in export.error
    assert not list(tmp_path.iterdir())


def test_a_named_run_is_previewed_and_put_in_the_command(workspace, tmp_path):
    run, store = tmp_path / "my run", store_of(tmp_path / "pyramid.zarr", mixed_skies())
    train(store, run=run, kimg=0.008, config=TINY, device="cpu", quiet=True)
    with TestClient(create_app(replace(workspace, run=run)), base_url="http://localhost") as client:
        assert client.get("/api/model").json()["name"] == "my run"
        dome = decoded(preview(client, CLEAR).json()["images"]["dome"])
        assert dome.shape == (TINY["resolution"], TINY["resolution"], 3)
        order = {"composition": CLEAR, "size": 32}
        words = shlex.split(client.post("/api/command", json=order).json()["command"])
    assert words[words.index("--run") + 1] == str(run)


def test_a_bad_start_gives_one_line(tmp_path, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, cause in (
            (["--port", str(taken.getsockname()[1])], "--port"),
            (["--port", "0", "--run", str(tmp_path)], str(tmp_path)),
            (["--port", "0", "--out", f"{__file__}/skies"], "Not a directory"),
        ):
            result = CliRunner().invoke(main, ["studio", "--no-browser", *options])
            assert result.exit_code == 1
            assert cause in result.output
            assert result.output.count("\n") == 1
