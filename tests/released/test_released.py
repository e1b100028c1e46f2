"""What users stored with an earlier release opens whole, gives the same values, and can go on."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import zarr
from safetensors.numpy import load_file

import skymodel
import skyprep
from skymodel.synthesis.sidecar import copy_sidecar
from skyprep.simulate.sky import analytic_sky

STORED = Path(__file__).parent / "v1"
RECORDS = json.loads((STORED / "values.json").read_text())
ARRAYS = np.load(STORED / "values.npz")
MODELS = sorted(path.name for path in (STORED / "runs").iterdir())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A copy, with new times of change, as when a project moves to another disk."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_holds(now, then):
    """Later versions may add fields, but lose and change none."""
    now = json.loads(json.dumps(now, default=str))
    assert {key: now[key] for key in then} == then


def assert_pixels_as_stored(pyramid):
    for index in range(len(RECORDS["catalogue"])):
        for width in (16, 64):
            assert np.array_equal(pyramid.read(index, width), ARRAYS[f"sky/{index}/{width}"])
            assert np.array_equal(
                pyramid.read_masks(index, width), ARRAYS[f"masks/{index}/{width}"]
            )


def add_a_sky():
    sky = analytic_sky(skyprep.Stereographic(64), skyprep.Direction(200, 25), cover=0.4, seed=5)
    skyprep.write_exr("more/later.exr", sky)
    report = skyprep.build_pyramid("more", "pyramid.zarr")
    assert (report.done, report.failures) == (["later"], [])
    return sky


@pytest.mark.parametrize("name", [name for name in RECORDS if name.endswith(".exr")])
def test_an_image_keeps_its_light_and_metadata(name):
    sky = skyprep.read_sky(STORED / name)
    assert sky.grid.name == RECORDS[name]["projection"]
    assert sky.energy() == pytest.approx(RECORDS[name]["energy"], rel=1e-6)
    assert_holds(asdict(sky.metadata), RECORDS[name]["metadata"])


def test_the_camera_file_means_the_same():
    camera = skyprep.load_camera(STORED / "camera.toml")
    assert_holds(camera.model_dump(mode="json"), RECORDS["camera"])


def test_the_sidecar_can_be_handed_on(tmp_path):
    copy_sidecar(STORED / "generated.exr", tmp_path / "copy.exr")
    sun = json.loads((tmp_path / "copy.sun.json").read_text())["sun"]
    drawn = skyprep.read_sky(STORED / "generated.exr").metadata.sun
    assert sun["irradiance"] == list(drawn.irradiance)


def test_the_pyramid_keeps_its_pixels_and_labels():
    pyramid = skyprep.Pyramid(STORED / "pyramid.zarr")
    assert_pixels_as_stored(pyramid)
    for entry, row in zip(pyramid.catalogue, RECORDS["catalogue"], strict=True):
        assert_holds(entry.to_json(), row)
    assert pyramid.select("lens == wide and cloud_cover == 0.25") == [len(pyramid) - 1]


def test_the_pyramid_can_be_appended_to(folder):
    sky = add_a_sky()
    pyramid = skyprep.Pyramid("pyramid.zarr")
    assert len(pyramid) == len(RECORDS["catalogue"]) + 1
    assert_pixels_as_stored(pyramid)
    assert pyramid.sky(len(pyramid) - 1).energy() == pytest.approx(sky.energy(), rel=1e-3)
    plain = zarr.open_group("pyramid.zarr", mode="r")
    for index, entry in enumerate(pyramid.catalogue):
        for width in (16, 64):
            stored = plain[f"sky/{width}"][entry.slot].astype(np.float32) * 2.0**entry.exponent
            assert np.array_equal(stored, pyramid.read(index, width))


def test_running_the_chain_again_stores_nothing_twice_and_keeps_the_users_labels(folder):
    assert not skyprep.merge_folder("raw", "hdr").failures
    assert not skyprep.reproject_files("hdr", "domes", projection="stereographic", size=64).failures
    assert not skyprep.build_pyramid("domes", "pyramid.zarr").failures
    catalogue = skyprep.Pyramid("pyramid.zarr").catalogue
    assert sorted(entry.name for entry in catalogue) == [r["name"] for r in RECORDS["catalogue"]]
    [stock] = [entry for entry in catalogue if entry.name == "stock"]
    assert (stock.cloud_cover, stock.group, stock.extra) == (0.25, "meadow", {"lens": "wide"})


def test_merged_captures_reproject_to_the_same_light(folder):
    assert not skyprep.reproject_files("hdr", "again", projection="equisolid", size=64).failures
    for path in (STORED / "hdr").iterdir():
        energy = skyprep.read_sky(Path("again", path.name)).energy()
        assert energy == pytest.approx(RECORDS[f"domes/{path.name}"]["energy"], rel=0.01)


@pytest.mark.parametrize("model", sorted({*MODELS} - {"detail", "cloudnet"}))
def test_a_run_draws_the_same_sky(model):
    pixels = skymodel.load_model(STORED / "runs" / model).sample(3, device="cpu").pixels
    assert np.abs(pixels - ARRAYS[model]).mean() < 1e-3 * ARRAYS[model].mean()


def test_a_cloudnet_run_keeps_its_refiner():
    """Its sky is another, as the engine draws what it refines."""
    run = STORED / "runs/cloudnet"
    stored, loaded = load_file(run / "model.safetensors"), skymodel.load_model(run).network
    refiner = {name: value for name, value in stored.items() if name.startswith("painter.")}
    assert refiner.keys() == loaded.state_dict().keys()
    assert all(np.array_equal(value, refiner[name]) for name, value in loaded.state_dict().items())


@pytest.mark.parametrize("model", [model for model in MODELS if model != "detail"])
def test_a_run_draws_one_sky_for_a_seed_however_it_is_asked(model):
    run, controls = STORED / "runs" / model, skymodel.Controls(seed=4)
    generated, _ = skymodel.Generator(run, "cpu").dome(controls)
    for request in controls, 4:
        sampled = skymodel.load_model(run).sample(request, device="cpu")
        assert np.array_equal(sampled.pixels, generated.pixels)
        assert sampled.metadata.sun == generated.metadata.sun


@pytest.mark.parametrize("model", MODELS)
def test_a_run_resumes(folder, model):
    outcome = skymodel.train(model=model, kimg=0.006, device="cpu", quiet=True)
    assert (outcome.progress.steps, outcome.progress.images) == (3, 6)
    assert skymodel.load_model(outcome.run).progress == outcome.progress
