"""The layout of the Laval HDR Sky Database: YYYYMMDD/HHMMSS/envmap.exr.

The site, the clock and the sidecar's fields are as public readers such as skylibs have them.
"""

import re
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from xml.etree import ElementTree

from skyprep.errors import SkyError
from skyprep.formats.header import damaged
from skyprep.geometry.projections import PROJECTIONS
from skyprep.metadata import Metadata, Site

SITE = Site(46.778969, -71.274914)
CLOCK = timezone(timedelta(hours=-4))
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


def describe(path: Path, metadata: Metadata) -> tuple[Metadata, str | None]:
    """Return the metadata with what path and sidecar add, and the projection the sidecar names."""
    if time := capture_time(path):
        metadata = replace(metadata, captured_at=time, site=SITE, north_known=True)
    if not sidecar(path).exists():
        return metadata, None
    try:
        fields = {child.tag: child.attrib for child in ElementTree.parse(sidecar(path)).getroot()}
    except ElementTree.ParseError as error:
        raise damaged(sidecar(path), str(error)) from error
    if exposure := fields.get("exposure", {}).get("EV"):
        metadata = replace(metadata, provenance={"laval": {"exposure_value": exposure}})
    name = fields.get("data", {}).get("format", "").lower()
    if name and name not in PROJECTIONS:
        raise SkyError(
            f"{sidecar(path)}: the projection {name!r} is not supported."
            " Convert the image to latlong or skyangular."
        )
    return metadata, name or None
