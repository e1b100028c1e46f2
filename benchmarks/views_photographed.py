"""The photographed panoramas that docs/high-resolution.md credits, split by site into two halves.

One half is for tuning, and the other only judges. Their kinds, suns and skylines are
model-labelled. Panoramas that share a name share a site.
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.views import GRID, Subject
from skyprep.errors import SkyError
from skyprep.geometry.directions import Direction
from skyprep.geometry.projections import LatLong
from skyprep.preview import decode_srgb
from skyprep.support.arrays import Floats

# Site, half, kind, sun's azimuth and elevation, name, and the skyline of each 30° of azimuth.
_TABLE = """
day001 tuning cumulus 180 58 ambientcg_DaySkyHDRI001B 0
day027 tuning cumulus 180 54 ambientcg_DaySkyHDRI027B 0
fjader tuning cumulus 358 44 humus_Fjaderholmarna 4 5 21 30 21 3 3 3 3 12 17 17
football tuning cumulus 75 30 humus_FootballField3 13 15 21 21 17 17 17 17 20 19 16 14
industrial tuning cumulus 216 3 polyhaven_industrial_sunset_puresky 0
roundabout tuning cumulus 300 1 humus_Roundabout 22 8 13 13 18 12 12 29 10 9 8 21
day051 tuning stratocumulus 182 56 ambientcg_DaySkyHDRI051B 0
bridge tuning stratocumulus 180 45 humus_Bridge 11 11 9 8 6 6 13 13 7 7 8 8
soil tuning stratocumulus 175 38 polyhaven_overcast_soil_puresky 0
football tuning stratus 150 -3 humus_Footballfield2 11 7 7 18 18 12 27 42 43 42 42 30
arsta tuning altocumulus 8 3 humus_ArstaBridge 3 7 7 36 48 48 48 48 36 10 3 3
fire tuning altocumulus 240 -2 polyhaven_the_sky_is_on_fire 17 17 32 17 14 6 3 3 3 3 4 13
day015 tuning cirrus 180 58 ambientcg_DaySkyHDRI015B 0
iceriver tuning cirrus 230 1 humus_IceRiver 3 6 7 7 7 10 13 11 9 6 3 3
lycksele tuning cirrus 30 15 humus_Lycksele 3 6 20 27 28 47 47 25 25 6 4 4
ryfjallet tuning storm 175 45 humus_Ryfjallet 20 4 3 3 3 3 3 3 3 3 3 27
day017 judging cumulus 180 38 ambientcg_DaySkyHDRI017B 0
day040 judging cumulus 180 53 ambientcg_DaySkyHDRI040B 0
hornstull judging cumulus 339 20 humus_HornstullsStrand2 8 10 10 10 15 19 19 16 8 6 6 10
meadow judging cumulus 30 50 humus_Meadow 16 21 21 10 13 16 16 23 29 27 25 16
kloofendal judging cumulus 216 43 polyhaven_kloofendal_43d_clear_puresky 0
kloofendal judging cumulus 55 48 polyhaven_kloofendal_48d_partly_cloudy_puresky 0
wasteland judging cumulus 54 7 polyhaven_wasteland_clouds_puresky 0
lazarus judging stratocumulus 285 40 humus_SaintLazarusChurch 50 25 15 31 28 19 23 28 28 33 20 34
sorsele judging stratocumulus 0 40 humus_Sorsele2 28 31 30 18 11 6 6 6 11 23 23 6
vindel judging stratocumulus 320 2 humus_Vindelalven 8 7 11 9 9 7 10 12 15 17 13 7
snow judging stratus 218 18 polyhaven_snow_field_puresky 0
belfast judging altocumulus 216 2 polyhaven_belfast_sunset_puresky 0
icelake judging altocumulus 0 -1 humus_IceLake 8 6 6 6 7 8 9 13 13 11 9 7
evening022 judging cirrus 180 -2 ambientcg_EveningSkyHDRI022B 0
maskonaive judging cirrus 68 35 humus_Maskonaive2 11 12 12 16 20 20 11 10 9 7 3 6
qwantani judging cirrus 216 6 polyhaven_qwantani_sunset_puresky 0
sorsele judging storm 222 6 humus_Sorsele3 22 5 3 3 18 23 18 25 27 25 20 15
"""
# Each OpenGL face's right, down and outward axes, in east, north, up.
_FACES = {
    "px": ((0, -1, 0), (0, 0, -1), (1, 0, 0)),
    "nx": ((0, 1, 0), (0, 0, -1), (-1, 0, 0)),
    "pz": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "nz": ((-1, 0, 0), (0, 0, -1), (0, -1, 0)),
    "py": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
}
_CODES = np.arange(256, dtype=np.float32) / 255
LINEAR = decode_srgb(_CODES)


class Panorama(NamedTuple):
    name: str
    site: str
    half: str
    kind: str
    sun: Direction
    skyline: tuple[float, ...]

    def subject(self, folder: Path) -> Subject:
        cube = folder / f"{self.name}_cube"
        pixels = _unfolded(cube) if cube.is_dir() else _read(folder / f"{self.name}_4k.jpg")
        return Subject(self.name, self.sun, lambda *at: pixels[at], self.skyline, clips=True)


PANORAMAS = [
    Panorama(name, site, half, kind, Direction(float(azimuth), float(up)), tuple(map(float, line)))
    for site, half, kind, azimuth, up, name, *line in map(str.split, _TABLE.strip().splitlines())
]


def panoramas_of(half: str) -> list[Panorama]:
    return [panorama for panorama in PANORAMAS if panorama.half == half]


def _read(path: Path) -> Floats:
    picture = cv2.imread(str(path)) if path.exists() else None
    if picture is None:
        raise SkyError(f"{path}: missing or unreadable. Name the panoramas' folder.")
    return LINEAR[np.asarray(picture, np.uint8)[..., ::-1]]


def _unfolded(cube: Path) -> Floats:
    """Return the upper half of `GRID`, as means of 2 × 2 samples of a cube's faces."""
    faces = {name: _read(next(cube.glob(f"{name}.*"), cube / name)) for name in _FACES}
    fine, bands = LatLong(2 * GRID.width), []
    for top in range(0, fine.width // 4, 128):
        rays = fine.directions(slice(top, top + 128)).astype(np.float32)
        band, nearest = np.zeros_like(rays), np.zeros(rays.shape[:2], np.float32)
        for name, face in faces.items():
            right, down, out = np.tensordot(np.array(_FACES[name], np.float32), rays, (1, 2))
            if out.max() < 0.5:
                continue
            x, y = (np.array([right, down]) / np.maximum(out, 0.5) + 1) * len(face) / 2 - 0.5
            seen = cv2.remap(face, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            np.copyto(band, seen, where=(out > nearest)[..., None])
            nearest = np.maximum(nearest, out)
        bands.append(cv2.resize(band, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.vstack(bands)
