from datetime import datetime

import cv2
import numpy as np
import OpenEXR
import pytest

from skyprep.errors import SkyError
from skyprep.formats import exr_reading
from skyprep.formats.find import find_skies
from skyprep.formats.primaries import REC_709
from skyprep.formats.read import read_header, read_sky
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import Equisolid, LatLong, SkyAngular
from skyprep.metadata import Site
from tests.data.support import foreign_exr, noise

PIXELS = noise(32, 64)
ACES_CG = (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, 0.32168, 0.33767)
ACES_CG_FROM_709 = np.float32(  # as in OpenColorIO's ACES configurations
    [[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0135], [0.0206, 0.1096, 0.8698]]
)


def window(left, top, right, bottom):
    return np.array([left, top], np.int32), np.array([right, bottom], np.int32)


def layer(name, gain=1):
    return {f"{name}.{colour}": PIXELS[..., i] * gain for i, colour in enumerate("RGB")}


def multipart(path, *parts):
    parts = [OpenEXR.Part({}, part, f"part{number}") for number, part in enumerate(parts)]
    OpenEXR.File(parts).write(str(path))
    return path


def tiled():
    tiles = OpenEXR.TileDescription()
    tiles.xSize = tiles.ySize = 10
    return {"type": OpenEXR.tiledimage, "tiles": tiles}


@pytest.mark.parametrize(
    ("channels", "attributes", "expected"),
    [
        ({"RGB": PIXELS.astype(np.float16)}, {}, PIXELS.astype(np.float16)),
        ({"RGBA": np.dstack([PIXELS, PIXELS[..., 0] / 2])}, {}, PIXELS),
        ({"RGB": PIXELS, "Z": PIXELS[..., 0]}, {}, PIXELS),
        (layer("Layer.Albedo", 9) | layer("Layer.Combined"), {}, PIXELS),
        ({"RGB": PIXELS, "A": PIXELS[..., 0].astype(np.float16)}, {}, PIXELS),
        (layer("L.Combined") | {"L.Combined.A": PIXELS[..., 0].astype(np.float16)}, {}, PIXELS),
        ({"Y": PIXELS[..., 0]}, {}, PIXELS[..., [0, 0, 0]]),
        ({"RGB": PIXELS}, tiled(), PIXELS),
        ({"RGB": PIXELS}, {"lineOrder": OpenEXR.DECREASING_Y}, PIXELS),
        ({"RGB": PIXELS}, {"dataWindow": window(-5, 7, 58, 38)}, PIXELS),
        ({"RGB": PIXELS}, {"chromaticities": (0.0,) * 8}, PIXELS),
    ],
    ids=[
        *("half", "alpha", "depth", "layer", "mixed", "mixed layer"),
        *("grey", "tiled", "upward", "moved", "zeros"),
    ],
)
@pytest.mark.parametrize("ground", [True, False])
def test_every_kind_of_exr_gives_the_same_sky(tmp_path, channels, attributes, expected, ground):
    sky = read_sky(foreign_exr(tmp_path / "a.exr", channels, **attributes), ground=ground)
    assert (sky.projection, sky.pixels.dtype, sky.valid) == (LatLong(64), np.float32, None)
    np.testing.assert_array_equal(sky.pixels, expected)


@pytest.mark.parametrize("codec", ["NO", "RLE", "ZIPS", "ZIP", "PIZ", "PXR24", "B44", "DWAA"])
def test_leaving_out_the_ground_changes_nothing_above_it(tmp_path, codec):
    compression = getattr(OpenEXR, f"{codec}_COMPRESSION")
    pixels = noise(150, 300)
    pixels[40, 40] = 20_000  # A sun, which shows that the image is the right way up.
    path = foreign_exr(tmp_path / "a.exr", pixels, compression=compression)
    top = read_sky(path, ground=False).pixels
    np.testing.assert_array_equal(top[:80], read_sky(path).pixels[:80])
    assert not top[100:].any()
    sunless = foreign_exr(tmp_path / "b.exr", pixels.clip(0, 1), compression=compression)
    np.testing.assert_array_equal(read_sky(sunless, ground=False).pixels, read_sky(sunless).pixels)


@pytest.mark.parametrize("attributes", [{}, tiled()], ids=["lines", "tiles"])
def test_undecodable_pixels_are_never_passed_on(tmp_path, attributes):
    path = foreign_exr(tmp_path / "a.exr", PIXELS.round(1), **attributes)
    whole = path.read_bytes()
    for broken in (whole[:-50], whole[:2000] + bytes(600) + whole[2600:]):
        path.write_bytes(broken)
        with pytest.raises(SkyError, match="damaged"):
            read_sky(path)


@pytest.mark.parametrize("first", [{"Z": PIXELS[..., 0] * 9}, layer("View.Albedo", 9)])
def test_the_picture_is_found_in_any_part(tmp_path, first):
    path = multipart(tmp_path / "a.exr", first, layer("View.Combined"))
    np.testing.assert_array_equal(read_sky(path).pixels, PIXELS)


def test_a_damaged_part_is_not_replaced_by_the_next(tmp_path):
    path = multipart(tmp_path / "a.exr", {"RGB": PIXELS.round(1)}, {"RGB": PIXELS * 9})
    whole = path.read_bytes()
    path.write_bytes(whole[:1500] + bytes(300) + whole[1800:])
    with pytest.raises(SkyError, match="damaged"):
        read_sky(path)


@pytest.mark.parametrize("names", [["Z"], ["Y", "RY", "BY"], [*layer("left"), *layer("right")]])
def test_channels_that_are_no_single_picture_are_named(tmp_path, names):
    path = foreign_exr(tmp_path / "a.exr", dict.fromkeys(names, PIXELS[..., 0]))
    with pytest.raises(SkyError, match=f"{names[0]}.*plain RGB"):
        read_sky(path)


def test_an_owners_name_in_latin_1_is_no_damage(tmp_path):
    path = foreign_exr(tmp_path / "a.exr", PIXELS, owner="Jose")
    latin = path.read_bytes().replace(b"Jose", "José".encode("latin-1"))
    path.write_bytes(latin)
    np.testing.assert_array_equal(read_sky(path, ground=False).pixels[:16], PIXELS[:16])
    assert path.read_bytes() == latin


@pytest.mark.parametrize(
    "attributes",
    [
        {"chromaticities": ACES_CG},
        {"colorInteropID": "lin_ap1_scene"},
        {"colorInteropID": "lin_ap1_scene", "chromaticities": REC_709},
    ],
)
def test_an_acescg_sky_comes_back_as_it_was_converted(tmp_path, attributes):
    path = foreign_exr(tmp_path / "a.exr", PIXELS @ ACES_CG_FROM_709.T, **attributes)
    np.testing.assert_allclose(read_sky(path).pixels, PIXELS, atol=1e-3)


@pytest.mark.parametrize("attributes", [{}, tiled()], ids=["lines", "tiles"])
def test_decoding_on_threads_gives_the_same_pixels(tmp_path, monkeypatch, request, attributes):
    monkeypatch.setattr(exr_reading, "_THREADED_FROM_PIXELS", 0)
    request.addfinalizer(lambda: OpenEXR.set_global_thread_count(0))
    request.addfinalizer(exr_reading._may_start_threads.clear)
    exr_reading.decode_on_every_core()
    pixels = noise(150, 300)
    path = foreign_exr(tmp_path / "a.exr", pixels, **attributes)
    np.testing.assert_array_equal(read_sky(path).pixels, pixels)


def test_a_cropped_data_window_keeps_its_place(tmp_path):
    windows = {"dataWindow": window(4, 2, 49, 15), "displayWindow": window(0, 0, 63, 31)}
    sky = read_sky(foreign_exr(tmp_path / "a.exr", PIXELS[2:16, 4:50], **windows))
    assert sky.valid[2:16, 4:50].all() and sky.valid.sum() == 14 * 46
    np.testing.assert_array_equal(sky.pixels, PIXELS * sky.valid[..., None])


def test_xyz_primaries_and_a_stated_luminance_are_converted(tmp_path):
    d65 = np.broadcast_to(np.float32([0.95046, 1, 1.08906]), (4, 8, 3))
    xyz = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)
    sky = read_sky(foreign_exr(tmp_path / "a.exr", d65, chromaticities=xyz, whiteLuminance=100.0))
    np.testing.assert_allclose(sky.pixels, 0.01, rtol=1e-3)
    assert sky.metadata.scale == "calibrated"


def test_a_converters_date_stamp_is_no_time_of_capture(tmp_path):
    stamp = {"capDate": "2021:05:08 14:58:17"}
    assert (
        read_header(foreign_exr(tmp_path / "a.exr", PIXELS, **stamp)).metadata.captured_at is None
    )
    zoned = read_header(foreign_exr(tmp_path / "b.exr", PIXELS, **stamp, utcOffset=-7200.0))
    assert zoned.metadata.captured_at.isoformat() == "2021-05-08T14:58:17+02:00"


def test_bad_pixels_are_repaired_and_counted_without_spreading(tmp_path):
    clean = np.full((32, 64, 3), 0.5, np.float32)
    clean[10, 10] = 150_000
    broken = clean.copy()
    broken[10, 11], broken[0, 0, 1], broken[5, 63], broken[20, 20] = np.nan, np.inf, -np.inf, -3
    sky = read_sky(foreign_exr(tmp_path / "a.exr", broken))
    clean[20, 20] = 0
    np.testing.assert_array_equal(sky.pixels, clean)
    assert sky.metadata.provenance == {"read": {"repaired_pixels": 4}}
    assert (sky.valid, sky.metadata.sun_clipped) == (None, False)


def test_a_large_hole_is_marked_invalid(tmp_path):
    broken = PIXELS.copy()
    broken[4:28, 10:40] = np.nan
    sky = read_sky(foreign_exr(tmp_path / "a.exr", broken))
    assert np.isfinite(sky.pixels).all() and not sky.valid[16, 25] and sky.valid[:4].all()


def test_a_sun_that_overflowed_half_floats_is_flagged_as_clipped(tmp_path):
    pixels = PIXELS.astype(np.float16)
    pixels[9:12, 9:12], pixels[10, 10], pixels[3, 40] = 5000, np.inf, np.inf
    sky = read_sky(foreign_exr(tmp_path / "a.exr", pixels))
    assert sky.metadata.sun_clipped and sky.pixels[10, 10, 0] == 65504
    assert sky.pixels[3, 40].max() <= 1


def test_an_overflowed_sun_as_wide_as_at_16k_has_no_hole(tmp_path):
    pixels = PIXELS.astype(np.float16)
    pixels[2:28, 8:34], pixels[3:27, 9:33] = 9000, np.inf
    sky = read_sky(foreign_exr(tmp_path / "a.exr", pixels))
    assert sky.valid is None and (sky.pixels[3:27, 9:33] == 65504).all()


@pytest.mark.parametrize("codec", ["DWAA", "PIZ"])
def test_a_sun_capped_at_the_largest_half_float_is_flagged_as_clipped(tmp_path, codec):
    pixels, path = PIXELS.copy(), tmp_path / "a.exr"
    pixels[8:16, 8:16] = 150_000
    stored = pixels if codec == "DWAA" else pixels.clip(0, 65504).astype(np.float16)
    foreign_exr(path, stored, compression=getattr(OpenEXR, f"{codec}_COMPRESSION"))
    assert read_sky(path).metadata.sun_clipped
    assert not read_sky(foreign_exr(path, pixels.clip(0, 65504))).metadata.sun_clipped


@pytest.mark.parametrize(
    "coding", [cv2.IMWRITE_HDR_COMPRESSION_RLE, cv2.IMWRITE_HDR_COMPRESSION_NONE]
)
def test_radiance_files_read_as_in_opencv(tmp_path, coding):
    pixels, path = PIXELS**8 * 1000, tmp_path / "a.hdr"
    pixels[3:9, 5:50], pixels[20] = 0.25, 0
    cv2.imwrite(str(path), pixels, [cv2.IMWRITE_HDR_COMPRESSION, coding])
    expected = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1]
    np.testing.assert_array_equal(read_sky(path).pixels, expected)

    whole = path.read_bytes()
    path.write_bytes(whole.replace(b"\n\n-Y", b"\nEXPOSURE=2\nEXPOSURE= 2.0e0\n\n+Y", 1))
    np.testing.assert_array_equal(read_sky(path).pixels, expected[::-1] / 4)
    for length in (12, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(SkyError, match="damaged"):
            read_sky(path, ground=False)


def test_radiances_colour_correction_and_primaries_are_undone(tmp_path):
    def colour(header):
        path = tmp_path / "a.hdr"
        path.write_bytes(f"#?RADIANCE\n{header}\n\n-Y 1 +X 1\n".encode() + b"\x80\x80\x40\x81")
        return read_sky(path).pixels[0, 0]

    assert colour("COLORCORR= 2 1 .5\n\tEXPOSURE=8") == pytest.approx([0.5, 1, 1])
    assert colour("PRIMARIES=0 0 0 0 0 0 0 0") == pytest.approx([1, 1, 0.5])
    converted = colour("PRIMARIES= " + " ".join(map(str, ACES_CG)))
    assert ACES_CG_FROM_709 @ converted == pytest.approx([1, 1, 0.5], abs=1e-3)
    with pytest.raises(SkyError, match="neither RGBE nor XYZE"):
        colour("FORMAT=Radiance_spectra")


def test_radiances_old_run_lengths_repeat_a_pixel(tmp_path):
    line = bytes([128, 64, 32, 129, 1, 1, 1, 3])
    (tmp_path / "a.hdr").write_bytes(b"#?RGBE\n\n-Y 2 +X 4\n" + 2 * line)
    assert (read_sky(tmp_path / "a.hdr").pixels == [1, 0.5, 0.25]).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"#?RADIANCE\n\n-Y 20000 +X 40000\n", "limit of 32768"),
        (b"", "empty"),
        (b"\xff\xd8\xff\xe0 a JPEG", "neither"),
    ],
)
def test_unusable_files_are_refused_by_cause(tmp_path, content, cause):
    (tmp_path / "a.hdr").write_bytes(content)
    with pytest.raises(SkyError, match=cause):
        read_sky(tmp_path / "a.hdr")


def test_real_skies_read_as_in_opencv(real_data):
    for path in sorted((real_data / "skies").glob("*.hdr"))[::8]:
        expected = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1]
        np.testing.assert_array_equal(read_sky(path).pixels, expected)


def test_a_foreign_domes_blanked_rim_is_not_dark(tmp_path):
    grid = SkyAngular(32)
    inside = grid.directions()[..., 2:] > 0
    path = foreign_exr(tmp_path / "a.exr", np.ones((32, 32, 3), np.float32) * inside)
    assert read_sky(path).projection is None
    assert read_sky(path, "skyangular").energy() == pytest.approx([2 * np.pi] * 3, rel=1e-4)


def test_a_fisheye_in_a_wider_frame_is_found_by_its_circle(tmp_path):
    dome, frame = Equisolid(200), np.zeros((240, 360, 3), np.float32)
    frame[25:225, 70:270] = dome.directions()[..., 2:] > 0
    lens = read_sky(foreign_exr(tmp_path / "a.exr", frame), "equisolid").projection
    direction = Direction(70, 30).vector
    expected = np.add(dome.to_pixels(direction), (70, 25))
    np.testing.assert_allclose(lens.to_pixels(direction), expected, atol=0.75)


def test_the_laval_layout_gives_names_times_and_site(tmp_path):
    for folder in ("20150614/095960", "20150615/095960"):
        path = foreign_exr(tmp_path / folder / "envmap.exr", noise(16, 16))
    xml = '<xml><data format="SkyAngular"/><exposure EV="12.5"/></xml>'
    path.with_name("envmap.meta.xml").write_text(xml)
    assert list(find_skies(tmp_path)) == ["20150614_095960", "20150615_095960"]
    for part in (path, path.parent, path.parent.parent):
        assert list(find_skies(part)) == ["20150615_095960"]
    header = read_header(path)
    assert header.projection == SkyAngular(16)
    assert header.metadata.captured_at == datetime.fromisoformat("2015-06-15T14:00:00Z")
    assert header.metadata.site == Site(46.778969, -71.274914)
    assert header.metadata.provenance == {"laval": {"exposure_value": "12.5"}}


def test_laval_files_of_one_sky_agree_whatever_their_ev(tmp_path):
    def read(ev, pixels):
        (tmp_path / "a.meta.xml").write_text(f'<xml><exposure EV="{ev}"/></xml>')
        return read_sky(foreign_exr(tmp_path / "a.exr", pixels)).pixels

    np.testing.assert_array_equal(read(12, PIXELS), read(14, PIXELS / 4))
    with pytest.raises(SkyError, match=r"a\.meta\.xml.*its EV is 'NaN'"):
        read("NaN", PIXELS)


def test_the_first_laval_days_are_from_pittsburgh(tmp_path):
    path = foreign_exr(tmp_path / "20130824/120000/envmap.exr", PIXELS)
    assert read_header(path).metadata.site == Site(40.442794, -79.944115)


def test_every_sky_in_a_folder_gets_its_own_name(tmp_path):
    for name in ("a.exr", "a.hdr", "b.v2.EXR", "day/a.exr", "._a.exr", ".cache/c.exr", "a.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "day/loop").symlink_to(tmp_path)
    assert list(find_skies(tmp_path)) == ["a", "a_hdr", "b.v2", "day/a"]


@pytest.mark.parametrize(
    ("lines", "factor"),
    [
        ("EXPOSURE=0", 1),
        ("EXPOSURE=0\nEXPOSURE=4", 4),
        ("EXPOSURE=0,5", 0.5),
        ("EXPOSURE=2.e1", 20),
    ],
)
def test_radiance_exposures_are_read_as_their_writers_meant(tmp_path, lines, factor):
    path = tmp_path / "a.hdr"
    path.write_bytes(f"#?RADIANCE\n{lines}\n\n-Y 1 +X 1\n".encode() + b"\x80\x80\x40\x81")
    assert read_sky(path).pixels[0, 0] * factor == pytest.approx([1, 1, 0.5])


def test_an_overflowed_sun_is_still_clipped_when_saved_again_as_float32(tmp_path):
    pixels = PIXELS.copy()
    pixels[9:12, 9:12], pixels[10, 10] = 5000, np.inf
    sky = read_sky(foreign_exr(tmp_path / "a.exr", pixels))
    assert sky.metadata.sun_clipped and sky.pixels[10, 10, 0] == 65504


def test_a_colour_space_that_is_not_linear_is_refused(tmp_path):
    path = foreign_exr(tmp_path / "a.exr", PIXELS, colorInteropID="srgb_rec709_scene")
    with pytest.raises(SkyError, match=r"a\.exr.*srgb_rec709_scene, is not linear"):
        read_sky(path)


def test_a_foreign_panorama_with_no_sun_in_its_sky_keeps_its_ground(tmp_path):
    sky = read_sky(foreign_exr(tmp_path / "a.exr", PIXELS), ground=False)
    np.testing.assert_array_equal(sky.pixels, PIXELS)


@pytest.mark.filterwarnings("error")
def test_the_largest_floats_are_read_without_a_warning(tmp_path):
    pixels = np.full((64, 128, 3), 3e38, np.float32)
    OpenEXR.File({}, {"RGB": pixels}).write(str(tmp_path / "huge.exr"))
    assert np.array_equal(read_sky(tmp_path / "huge.exr", ground=False).pixels, pixels)
