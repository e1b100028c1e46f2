import struct
from datetime import datetime

import numpy as np
import OpenEXR
import pytest

from skyprep.errors import SkyError
from skyprep.formats import exr
from skyprep.formats.exr import write_exr, write_exr_bands
from skyprep.formats.read import read_header, read_sky
from skyprep.geometry.lens import FisheyeLens
from skyprep.geometry.projections import Equisolid, LatLong, SkyAngular, Stereographic
from skyprep.metadata import Metadata, Site
from skyprep.provenance import CameraApplied, Merged, Repaired
from skyprep.radiance_map import Sky
from tests.data.support import SUN, foreign_exr, noise

EVERYTHING = Metadata(
    captured_at=datetime.fromisoformat("2021-12-31T23:59:58.25-03:30"),
    site=Site(-33.123456789, -70.5, 812.0),
    scale="calibrated",
    north_known=True,
    sun=SUN,
    sun_clipped=True,
    sun_restored_by=3.5,
    clip_level=900.0,
    sensor_origin=(12, 34),
    fingerprint="abc",
    provenance={"merge": {"frames": ["été 1.CR2"]}},
)
LENS = FisheyeLens(
    width=24, height=20, centre=(12.25, 9.5), radius=9.0, curve=(85.0, 5.0), mirrored=True
)


@pytest.mark.parametrize(
    "grid", [LatLong(32), Stereographic(16), SkyAngular(15), Equisolid(16), LENS, None]
)
def test_a_sky_comes_back_exactly(tmp_path, monkeypatch, grid):
    monkeypatch.setattr(exr, "_BAND_PIXELS", 100)
    pixels = noise(*(grid.shape if grid else (8, 16)))[::-1, :, ::-1]  # a view, not contiguous
    pixels[3, 3] = 150_000
    sky = Sky(pixels, grid, EVERYTHING, pixels[..., 0] > 0.5)
    path = tmp_path / "ciel d'été.exr"
    write_exr(path, sky)
    back = read_sky(path)
    np.testing.assert_array_equal(back.pixels, pixels)
    np.testing.assert_array_equal(back.valid, sky.valid)
    assert (back.projection, back.metadata) == (grid, EVERYTHING)
    assert read_header(path).shape == pixels.shape[:2]


def test_other_programs_see_the_standard_attributes(tmp_path):
    write_exr(tmp_path / "a.exr", Sky(noise(8, 16), LatLong(16), EVERYTHING))
    header = OpenEXR.File(str(tmp_path / "a.exr")).header()
    assert header["capDate"] == "2021:12:31 23:59:58"
    assert header["utcOffset"] == 3.5 * 3600  # UTC = local + offset
    assert header["colorInteropID"] == "lin_rec709_scene"
    assert OpenEXR.checkColorMetadata(header) == 0
    assert header["whiteLuminance"] == 10_000
    place = [header[name] for name in ("latitude", "longitude", "altitude")]
    assert place == pytest.approx([-33.123457, -70.5, 812])
    assert header["chromaticities"] == pytest.approx(
        (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
    )


def test_nothing_unknown_is_claimed(tmp_path):
    metadata = Metadata(captured_at=datetime(2020, 1, 2, 3, 4, 5))
    write_exr(tmp_path / "a.exr", Sky(noise(8, 16), LatLong(16), metadata))
    header = OpenEXR.File(str(tmp_path / "a.exr")).header()
    assert not {"utcOffset", "whiteLuminance", "latitude"} & header.keys()
    assert read_sky(tmp_path / "a.exr").metadata == metadata


def test_bands_of_any_height_give_the_same_bytes(tmp_path):
    pixels = noise(16, 32)
    write_exr(tmp_path / "a.exr", Sky(pixels, LatLong(32), EVERYTHING))
    write_exr_bands(tmp_path / "b.exr", LatLong(32), EVERYTHING, iter(np.split(pixels, [1, 10])))
    assert (tmp_path / "a.exr").read_bytes() == (tmp_path / "b.exr").read_bytes()


def test_a_domes_black_corners_take_little_room(tmp_path):
    grid = Stereographic(256)
    pixels = noise(*grid.shape) * grid.covered()[..., None]
    write_exr(tmp_path / "a.exr", Sky(pixels, grid))
    assert (tmp_path / "a.exr").stat().st_size < 0.86 * pixels.nbytes  # The circle is 0.785.
    np.testing.assert_array_equal(
        OpenEXR.File(str(tmp_path / "a.exr")).channels()["RGB"].pixels, pixels
    )


def test_too_few_bands_leave_no_file(tmp_path):
    with pytest.raises(ValueError, match="15 rows"):
        write_exr_bands(tmp_path / "a.exr", LatLong(32), Metadata(), [noise(15, 32)])
    assert not list(tmp_path.iterdir())


def test_mitsuba_reads_a_masked_sky_as_an_environment_map(tmp_path):
    mitsuba = pytest.importorskip("mitsuba")
    mitsuba.set_variant("scalar_rgb")
    pixels, path = noise(8, 16), str(tmp_path / "a.exr")
    pixels[2, 5], pixels[[0, 4, 5], :12] = 150_000, 0  # Only rows with black are compressed.
    write_exr(path, Sky(pixels, LatLong(16), EVERYTHING, pixels[..., 0] > 0.5))
    assert mitsuba.load_dict({"type": "envmap", "filename": path}).is_environment()
    np.testing.assert_array_equal(np.array(mitsuba.Bitmap(path)), pixels)


def test_a_newer_version_is_refused(tmp_path):
    with pytest.raises(SkyError, match="Upgrade"):
        read_sky(foreign_exr(tmp_path / "a.exr", noise(4, 8), skydomeVersion=99))


def test_a_file_cut_anywhere_is_named_as_damaged(tmp_path, capfd):
    path = tmp_path / "a.exr"
    write_exr(path, Sky(noise(8, 16), LatLong(16)))
    whole = path.read_bytes()
    for length in [*range(4, len(whole), 23), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(SkyError, match=r"a\.exr: the file is damaged"):
            read_sky(path, ground=False)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("corner", [(32768, 3), (7, 99_999), (2**31 - 1, 2**31 - 1)])
def test_a_header_that_claims_over_32k_is_refused(tmp_path, corner):
    path = foreign_exr(tmp_path / "a.exr", noise(4, 8))
    path.write_bytes(
        path.read_bytes().replace(struct.pack("<2i", 7, 3), struct.pack("<2i", *corner))
    )
    with pytest.raises(SkyError, match="limit of 32768"):
        read_sky(path)


def test_typed_records_and_a_users_own_keys_survive_a_file(tmp_path):
    theirs = {"camera": "the one on the roof", "read": {"repaired_pixels": "no"}, "mine": [1]}
    record = Merged(files=["a.nef"], supersedes=[("a", None)], operator="Ann")
    metadata = Metadata(provenance=theirs).with_record(record)
    write_exr(tmp_path / "a.exr", Sky(np.ones((2, 4, 3), np.float32), LatLong(4), metadata))
    read = read_header(tmp_path / "a.exr").metadata
    stored = {"files": ["a.nef"], "supersedes": [["a", None]], "operator": "Ann"}
    assert read.provenance == theirs | {"merge": stored}
    assert read.record(Merged) == record and read.went_through(Merged)
    assert not read.went_through(CameraApplied)
    assert read.record(Repaired).repaired_pixels == 0
