"""The hand-written readers beside the libraries that could replace them, in CPU seconds.

python -m benchmarks.readers FILE...    (.hdr beside OpenCV, .dng beside LibRaw)
"""

import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2

from skyprep.formats.radiance import read_radiance_pixels
from skyprep.formats.raw.dng import read_dng
from skyprep.formats.raw.libraw import decode

READERS: dict[str, dict[str, Callable[[Path], object]]] = {
    ".hdr": {
        "skydome": lambda path: read_radiance_pixels(path, rows=range(sys.maxsize)),
        "OpenCV": lambda path: cv2.imread(str(path), cv2.IMREAD_UNCHANGED),
    },
    ".dng": {"skydome": read_dng, "LibRaw": decode},
}

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        times = {
            name: min(timeit.repeat(partial(read, path), timer=time.process_time, number=1))
            for name, read in READERS[path.suffix.lower()].items()
        }
        ours, peer = times.values()
        each = ", ".join(f"{name} {seconds:.3g} s" for name, seconds in times.items())
        print(f"{path.name}: {each}: {peer / ours:.1f}×")
