import shutil
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pytest
from PIL import Image

from skymodel import CloudMask, Controls, generate
from skyprep import LatLong, Metadata, Site, Sky, SkyError, read_sky, write_exr

CLEAR = Controls(cloud_cover=0)


@pytest.fixture
def make(drafts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(generate, controls=CLEAR, size=8)


def names(folder):
    return {path.name for path in folder.iterdir()}


def frames(*numbers):
    kinds = "s[1]_{:04d}.exr", "s[1]_{:04d}.sun.json", "p_{:04d}.png"
    return {kind.format(number) for kind in kinds for number in numbers}


def test_a_shorter_sequence_leaves_nothing_of_a_longer_one(make, tmp_path, capsys):
    start = datetime.fromisoformat("2027-06-21T12:00+02:00")
    lapse = Controls(at=start, site=Site(50, 14), cloud_cover=0)
    make("s[1].exr", preview="p.png", count=5)
    (tmp_path / "s[1]_0003.exr").unlink()
    make("s[1].exr", controls=lapse, preview="p.png", until=start + timedelta(minutes=2), every=1)
    assert names(tmp_path) == frames(0, 1, 2)
    make("s[1].exr", preview="p.png", count=2)
    assert names(tmp_path) == frames(0, 1)
    assert "s[1]_0002.exr and 2 more: removed" in capsys.readouterr().err


def test_files_that_only_have_a_frames_name_are_kept_and_pointed_out(make, tmp_path, capsys):
    make("s.exr", preview="p.png", count=4)
    retouched = read_sky("s_0002.exr")
    write_exr("s_0002.exr", Sky(retouched.pixels * 2, retouched.projection, retouched.metadata))
    Image.new("RGB", (8, 4)).save("p_0002.png")
    make("s_0003.exr")
    for name in "s_0001.exr", "s_0001.sun.json", "p_0001.png":
        shutil.copy(name, name.replace("0001", "0007"))
    for name in "s_0008.exr", "s_0008.sun.json", "p_0008.png":
        (tmp_path / name).write_text("[1]")
    before = names(tmp_path)
    masked = Controls(cloud_mask=CloudMask.read(tmp_path / "p_0003.png"))
    make("s.exr", controls=masked, preview="p.png", count=2)
    assert names(tmp_path) == before
    assert "s_0002.exr and 7 more: kept" in capsys.readouterr().err


def test_a_cancelled_sequence_removes_nothing(make, tmp_path):
    make("s[1].exr", preview="p.png", count=3)
    with pytest.raises(ZeroDivisionError):
        make("s[1].exr", preview="p.png", count=2, progress=lambda share: 1 / (share < 0.6))
    assert names(tmp_path) == frames(0, 1, 2)


@pytest.mark.parametrize(("name", "count"), [("IMG.exr", 2), ("IMG_0001.exr", 1)])
def test_a_capture_is_never_replaced(make, tmp_path, name, count):
    write_exr(
        "IMG_0001.exr", Sky(np.ones((4, 8, 3), np.float32), LatLong(8), Metadata(scale="exif"))
    )
    with pytest.raises(SkyError, match=r"IMG_0001\.exr: holds a sky that was not generated"):
        make(name, count=count)
    assert names(tmp_path) == {"IMG_0001.exr"}
