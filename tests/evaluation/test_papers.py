import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from envmap import EnvironmentMap

from pipelines import papers
from pipelines.experiments import equal_time, memorisation, sparse_clouds
from pipelines.experiments.energy import deepsky_recipe, exact_overlaps, share_kept
from pipelines.experiments.lab import Lab, cpu_seconds_of
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import LatLong
from skyprep.simulate.sky import analytic_sky
from tests.training.support import TINY


def test_deepskys_recipe_is_what_skylibs_does_and_exact_overlaps_keep_all():
    sky = analytic_sky(LatLong(512), Direction(100, 35), draw_sun=False)
    halved = cv2.resize(sky.pixels, (256, 128), interpolation=cv2.INTER_AREA)
    theirs = EnvironmentMap(halved, "latlong").convertTo("skyangular", 128).data
    ours = deepsky_recipe(sky)
    inside = ours.grid.directions()[..., 2] > 0.1
    assert np.median(abs(theirs[inside] / ours.pixels[inside] - 1)) < 0.002

    sunny = analytic_sky(LatLong(512), Direction(100, 35))
    assert share_kept(sunny, exact_overlaps) == pytest.approx(1, abs=1e-5)


def test_a_run_gets_its_cpu_time_once(store, tmp_path):
    lab = Lab(tmp_path)
    run = lab.trained("tiny", store, 0.3, **TINY)
    spent = cpu_seconds_of(run)
    assert spent >= 0.3 and cpu_seconds_of(lab.trained("tiny", store, 0.3, **TINY)) == spent


@pytest.mark.parametrize(
    ("name", "lines"), [("sparse-clouds", 5), ("equal-time", 7), ("memorisation", 6)]
)
def test_each_training_experiment_gives_a_table_and_a_picture(
    network, name, lines, tmp_path, monkeypatch
):
    for experiment in equal_time, memorisation, sparse_clouds:
        monkeypatch.setattr(experiment, "_SKIES", 8)
    for experiment in equal_time, memorisation:
        monkeypatch.setattr(experiment, "_SAMPLES", 8)
    monkeypatch.setattr(Lab, "network", network)
    result = CliRunner().invoke(papers.main, [str(tmp_path), "--only", name, "--scale", "1e-6"])
    assert result.exit_code == 0, result.output
    rows = [line for line in result.stdout.splitlines() if line.startswith("|")]
    assert len(rows) == lines and "nan" not in result.stdout
    assert (tmp_path / f"{name}-seed-0.png").exists()
