"""`skyprep reproject` against a two-process skylibs script, whole process, on Laval-size files."""

import argparse
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import OpenEXR

from benchmarks.made_skies import SKYPREP, noisy_sky
from benchmarks.timing import report, run_process
from skyprep.geometry.projections import LatLong

SKYLIBS_SCRIPT = """
import sys
from multiprocessing import Pool
from pathlib import Path
from envmap import EnvironmentMap
from ezexr import imwrite

def convert(path):
    dome = EnvironmentMap(str(path), "latlong").convertTo("skyangular", 512)
    imwrite(f"{sys.argv[2]}/{path.parent.name}.exr", dome.data.astype("float32"))

if __name__ == "__main__":
    Path(sys.argv[2]).mkdir()
    paths = sorted(Path(sys.argv[1]).rglob("*.exr"))
    if len(paths) == 1:
        convert(paths[0])
    else:
        with Pool(2) as pool:
            pool.map(convert, paths)
"""


def write_day(folder: Path, count: int) -> None:
    """Write 2048×1024 float lat-longs with ZIP, black below the horizon as Laval's are."""
    paths = [folder / f"20150614/{8 + n // 60:02}{n % 60:02}00/envmap.exr" for n in range(count)]
    pixels = noisy_sky(LatLong(2048), seed=0)
    pixels[512:] = 0
    for path in paths:
        path.parent.mkdir(parents=True)
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, {"RGB": pixels}).write(str(paths[0]))
    for path in paths[1:]:
        shutil.copy(paths[0], path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100)
    count = parser.parse_args().files
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        (root / "peer.py").write_text(SKYLIBS_SCRIPT)

        def seconds(source: Path, run: str) -> tuple[float, float]:
            options = ["--proj", "skyangular", "--size", "512"]
            ours = run_process([*SKYPREP, "reproject", source, root / f"ours-{run}", *options])
            peer = run_process([sys.executable, root / "peer.py", source, root / f"peer-{run}"])
            return ours.seconds, peer.seconds

        write_day(root / "one", 1)
        write_day(root / "many", count)
        seconds(root / "one", "compile")  # Numba compiles once after installation
        ours, peer = seconds(root / "one", "one")
        print(f"One cold file: skydome {ours:.2f} s, skylibs {peer:.2f} s: {peer / ours:.1f}×")
        ours, peer = seconds(root / "many", "many")
        report(f"{count} files, 2048×1024 → 512²", ours, "skylibs in two processes", peer, 2)


if __name__ == "__main__":
    main()
