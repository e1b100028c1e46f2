import csv
from dataclasses import astuple, replace
from datetime import UTC, datetime

import numpy as np
import pytest

from skyprep.formats.read import read_sky
from skyprep.geometry.directions import Direction
from skyprep.geometry.lens import FisheyeLens
from skyprep.geometry.projections import Equisolid, LatLong, Stereographic
from skyprep.metadata import Metadata, Site
from skyprep.radiance_map import Sky
from skyprep.sky.analysis import analyse
from skyprep.sky.illuminance import illuminance
from skyprep.sky.reduced import resized
from tests.labels.support import DOME, SUN, block, unlabelled

# The NREL SPA report's example.
SPA = Metadata(
    captured_at=datetime(2003, 10, 17, 19, 30, 30, tzinfo=UTC),
    site=Site(39.742476, -105.1786, 1830.14),
    north_known=True,
)
SPA_SUN = Direction(194.34024, 90 - 50.11162)


@pytest.mark.parametrize("elevation", [1, 8, 30, 75])
@pytest.mark.parametrize("aerosol", [0.04, 0.25])
def test_a_clear_sky_reads_clear_through_haze_and_sunset(elevation, aerosol):
    labels = analyse(unlabelled(sun=Direction(120, elevation), aerosol=aerosol)).labels
    assert labels.cloud_cover < 0.05
    assert labels.weather == "clear"
    assert labels.obstructed < 0.01


@pytest.mark.parametrize("elevation", [8, 50])
@pytest.mark.parametrize(("cover", "weather"), [(0.3, "partly"), (0.5, "partly"), (1, "overcast")])
def test_cover_is_that_of_the_simulated_cloud_layer(elevation, cover, weather):
    labels = analyse(unlabelled(sun=Direction(120, elevation), cover=cover, seed=3)).labels
    assert labels.cloud_cover == pytest.approx(cover, abs=0.1)
    assert labels.weather == weather


@pytest.mark.parametrize("gain", [1e-6, 1e5])
def test_exposure_changes_nothing_but_the_anchor(gain):
    plain, scaled = (analyse(unlabelled(cover=0.3, gain=each)) for each in (1, gain))
    assert np.abs(scaled.cloud - plain.cloud).mean() < 1e-3
    assert scaled.labels.anchor_gain * gain == pytest.approx(plain.labels.anchor_gain, rel=1e-2)


def test_anchoring_recovers_a_clear_skys_true_scale():
    labels = analyse(unlabelled(gain=1 / 40)).labels
    assert labels.anchor_gain == pytest.approx(40, rel=0.2)
    assert labels.sun_visibility > 0.75


def test_an_absolute_scale_is_not_anchored():
    sky = replace(unlabelled(gain=3), metadata=Metadata(scale="exif"))
    assert analyse(sky).labels.anchor_gain == 1


def test_the_ephemeris_places_a_hidden_sun():
    labels = analyse(replace(unlabelled(cover=1.0), metadata=SPA)).labels
    assert labels.sun_source == "ephemeris"
    assert labels.sun_direction.angle_to(SPA_SUN) < 0.02
    assert labels.sun_visibility == 0


@pytest.mark.parametrize(
    "metadata",
    [SPA, replace(SPA, north_known=False), replace(SPA, captured_at=datetime(2003, 10, 17, 12))],
)
def test_the_disc_wins_over_a_wrong_or_unusable_ephemeris(metadata):
    labels = analyse(replace(unlabelled(), metadata=metadata)).labels
    assert labels.sun_source == "disc"
    assert labels.sun_direction.angle_to(SUN) < 0.2


def test_the_glow_places_a_sun_without_a_disc():
    analysis = analyse(Sky(analyse(unlabelled()).sunless.pixels, DOME))
    assert analysis.sun is None
    assert analysis.labels.sun_source == "glow"
    assert analysis.labels.sun_direction.angle_to(SUN) < 2


@pytest.mark.parametrize(
    "grid",
    [
        LatLong(512),
        Equisolid(200),
        FisheyeLens(300, height=280, centre=(150, 140), radius=135, curve=(95.0,), heading=30),
    ],
)
def test_labels_do_not_depend_on_the_projection(grid):
    first, second = (analyse(unlabelled(each, cover=0.3, seed=3)).labels for each in (DOME, grid))
    assert second.cloud_cover == pytest.approx(first.cloud_cover, abs=0.06)
    assert second.sun_direction.angle_to(first.sun_direction) < 0.5


def test_a_large_sky_is_labelled_from_a_copy_and_masked_at_full_size():
    grid = Stereographic(1500)
    pixels = resized(unlabelled(draw_sun=False).pixels, grid.shape) * grid.covered()[..., None]
    wall = block(grid, (200, 240), 25)
    pixels[wall] *= 0.05
    analysis = analyse(Sky(pixels, grid))
    assert analysis.cloud.shape == analysis.cloud_grid.shape == (1024, 1024)
    assert not analysis.sunless.valid[wall | ~grid.covered()].any()
    assert analysis.sunless.valid[~block(grid, (0, 359.99), 28) & grid.covered()].mean() > 0.999


@pytest.mark.parametrize("grid", [Stereographic(4), LatLong(4), Equisolid(7), LatLong(50), DOME])
@pytest.mark.parametrize("kind", ["black", "grey", "red", "one pixel", "nothing valid"])
def test_degenerate_skies_get_finite_labels(grid, kind):
    pixels = np.zeros((*grid.shape, 3), np.float32)
    pixels[grid.covered()] = {"black": 0, "one pixel": 0, "red": (1, 0, 0)}.get(kind, 1)
    if kind == "one pixel":
        pixels[len(pixels) // 3, grid.width // 2] = 1000
    sky = Sky(pixels, grid, valid=np.zeros(grid.shape, bool) if kind == "nothing valid" else None)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        analysis = analyse(sky)
    labels = analysis.labels
    assert np.isfinite([*astuple(labels.sun_direction), labels.sun_visibility]).all()
    assert 0 < labels.anchor_gain < 1e6
    assert 0 <= labels.cloud_cover <= 1
    assert np.isfinite(analysis.cloud).all()
    total = analysis.sunless.energy() + (analysis.sun.irradiance if analysis.sun else 0)
    assert total == pytest.approx(sky.energy(), rel=1e-5)


def test_real_clear_and_overcast_skies_read_as_such(real_data):
    with (real_data / "skies.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["weather"] in ("clear", "overcast")]
    for row in rows:
        labels = analyse(read_sky(real_data / "skies" / row["file"], ground=False)).labels
        expected = 1.0 if row["weather"] == "overcast" else 0.0
        assert labels.cloud_cover == pytest.approx(expected, abs=0.05), row["file"]
        assert labels.obstructed >= int(row["occluded_percent"]) / 100 - 0.01, row["file"]
    assert len(rows) > 20


def test_time_and_site_give_a_hidden_suns_elevation_without_north():
    sky = replace(unlabelled(cover=1.0), metadata=replace(SPA, north_known=False))
    labels = analyse(sky).labels
    assert labels.sun_source == "unknown"
    assert labels.sun_direction.elevation == pytest.approx(SPA_SUN.elevation, abs=0.02)


def test_a_hidden_sun_is_placed_roughly_right_or_called_unknown():
    rng, sources = np.random.default_rng(0), []
    for seed in range(24):
        sun = Direction(rng.uniform(0, 360), rng.uniform(5, 40))
        cover = (0.7, 0.8, 1.0)[seed % 3]
        labels = analyse(unlabelled(Stereographic(128), sun, cover=cover, seed=seed)).labels
        sources.append(labels.sun_source)
        if labels.sun_source == "disc":
            assert labels.sun_direction.angle_to(sun) < 3
        if labels.sun_source == "glow":
            assert labels.sun_direction.angle_to(sun) < 20
            found, true = (
                illuminance(each.elevation).diffuse for each in (labels.sun_direction, sun)
            )
            assert 0.5 < found / true < 2
    assert min(sources.count("glow"), sources.count("unknown")) >= 6


def test_a_warm_glow_with_no_aureole_is_a_sun_that_has_set():
    labels = analyse(unlabelled(sun=Direction(120, -2.5))).labels
    assert labels.sun_source == "glow"
    assert labels.sun_direction.angle_to(Direction(120, -2.5)) < 1.5
