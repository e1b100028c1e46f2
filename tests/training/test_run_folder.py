"""What is in a run's folder belongs together, and stays so."""

import os
import shutil

import pytest
from filelock import FileLock, Timeout

from skymodel.run import load_model
from skymodel.training import api
from skyprep.errors import SkyError
from tests.training.support import TINY, mixed_skies, store_of


def test_a_run_with_the_same_shapes_cannot_lend_its_files(mixed_store, short_run, tmp_path):
    overcast = store_of(tmp_path / "p.zarr", mixed_skies()[1::2])
    other = api.train(overcast, run=tmp_path / "other", kimg=0.001, config=TINY, device="cpu").run
    run = shutil.copytree(short_run, tmp_path / "run")
    shutil.copy(other / "checkpoint.safetensors", run)
    with pytest.raises(SkyError, match="another run"):
        api.train(mixed_store, run=run, kimg=0.05)
    assert load_model(run).progress == load_model(short_run).progress
    shutil.copy(other / "model.safetensors", run)
    with pytest.raises(SkyError, match="another run"):
        load_model(run)


def test_the_folder_is_claimed_before_the_run_is_planned(mixed_store, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "plan_run", lambda *_: FileLock(tmp_path / ".lock").acquire(0))
    with pytest.raises(Timeout):
        api.train(mixed_store, run=tmp_path, kimg=0.001, config=TINY)


def test_the_same_fine_tuning_command_resumes(mixed_store, short_run, tmp_path):
    for kimg in 0.004, 0.008:
        outcome = api.train(
            mixed_store, run=tmp_path, init=short_run, kimg=kimg, config={"batch": 4}
        )
    assert outcome.progress.steps == 2


def test_an_export_gives_way_only_to_a_later_one_of_its_run(mixed_store, short_run, tmp_path):
    run, export = shutil.copytree(short_run, tmp_path / "run"), tmp_path / "export"
    for _ in range(2):
        load_model(run).export(export)
    api.train(mixed_store, run=run, kimg=0.044, config={"learning_rate": 0.001})
    load_model(run).export(export)
    other = api.train(mixed_store, run=tmp_path / "other", kimg=0.048, config=TINY, seed=1).run
    for source in short_run, other:
        with pytest.raises(SkyError, match="already holds"):
            load_model(source).export(export)
    assert load_model(export).progress.images == 44


def test_weights_that_are_not_numbers_are_damage(short_run, tmp_path):
    weights = shutil.copytree(short_run, tmp_path / "run") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\xff" * 4)
    with pytest.raises(SkyError, match=r"model\.safetensors: damaged"):
        load_model(weights.parent)


def test_weights_that_may_not_be_read_are_not_called_missing(short_run, tmp_path):
    weights = shutil.copytree(short_run, tmp_path / "run") / "model.safetensors"
    weights.chmod(0)
    if os.access(weights, os.R_OK):
        pytest.skip("this user can read any file")
    with pytest.raises(PermissionError):
        load_model(weights.parent)


def test_an_unknown_model_is_traced_to_the_file_that_names_it(mixed_store, short_run, tmp_path):
    manifest, config = tmp_path / "run.json", tmp_path / "mine.toml"
    manifest.write_bytes((short_run / "run.json").read_bytes().replace(b'"stylegan"', b'"vae"'))
    config.write_text("model = 'vae'")
    with pytest.raises(SkyError, match=r"run\.json: unknown model"):
        load_model(tmp_path)
    with pytest.raises(SkyError, match=r"mine\.toml: unknown model"):
        api.train(mixed_store, config=config)
