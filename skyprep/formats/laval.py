"""The layout of the Laval HDR Sky Database: YYYYMMDD/HHMMSS/envmap.exr.

The sites, the clock and the sidecar's fields are as the laboratory's own readers have them: skylibs
in Python, and its EnvironmentMap class for MATLAB.
"""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from xml.etree import ElementTree

from skyprep.errors import SkyError
from skyprep.formats.header import Header, damaged
from skyprep.metadata import Site

QUEBEC, PITTSBURGH = Site(46.778969, -71.274914), Site(40.442794, -79.944115)
CLOCK = timezone(timedelta(hours=-4))
_MOVED_TO_QUEBEC = datetime(2013, 12, 25, tzinfo=CLOCK)
# The sidecar's "stereographic" faces the horizon, and is not ours.
_PROJECTIONS = ("latlong", "skyangular")
_LARGEST_EV = 64
_LAYOUT = re.compile(r"(\d{8})/([01]\d|2[0-3])([0-5]\d)([0-5]\d|60)/envmap\.(?:exr|hdr)")


def capture_time(path: Path) -> datetime | None:
    """Return the time that a path in this layout stands for, and None for any other path."""
    found = _LAYOUT.fullmatch("/".join(path.absolute().parts[-3:]))
    if not found:
        return None
    try:
        day = datetime.strptime(found[1], "%Y%m%d").replace(tzinfo=CLOCK)
    except ValueError:
        return None
    # Added up rather than parsed, because seconds of 60 occur.
    return day + timedelta(hours=int(found[2]), minutes=int(found[3]), seconds=int(found[4]))


def sidecar(path: Path) -> Path:
    return path.with_suffix(".meta.xml")


def describe(path: Path, header: Header) -> tuple[Header, str | None]:
    """Return the header with what path and sidecar add, and the projection the sidecar names."""
    metadata, gain, fields = header.metadata, header.gain, _fields(sidecar(path))
    if time := capture_time(path):
        site = QUEBEC if time >= _MOVED_TO_QUEBEC else PITTSBURGH
        metadata = replace(metadata, captured_at=time, site=site, north_known=True)
    exposure = fields.get("exposure", {}).get("EV")
    if exposure and metadata.scale == "relative":
        # Each step of EV halves the pixels. This takes every file to EV 0.
        gain = 2 ** _exposure_value(sidecar(path), exposure)
        metadata = replace(metadata, provenance={"laval": {"exposure_value": exposure}})
    name = fields.get("data", {}).get("format", "").lower()
    if name and name not in _PROJECTIONS:
        raise SkyError(
            f"{sidecar(path)}: the projection {name!r} is not supported."
            " Convert the image to latlong or skyangular."
        )
    return replace(header, metadata=metadata, gain=gain), name or None


def _fields(path: Path) -> dict[str, dict[str, str]]:
    if not path.exists():
        return {}
    try:
        return {child.tag: child.attrib for child in ElementTree.parse(path).getroot()}
    except ElementTree.ParseError as error:
        raise damaged(path, str(error)) from error


def _exposure_value(path: Path, text: str) -> float:
    with suppress(ValueError):
        if abs(value := float(text)) <= _LARGEST_EV:
            return value
    raise damaged(path, f"its EV is {text!r}")
