"""Searching a store for a sky's near-duplicates."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from skyprep.errors import SkyError
from skyprep.identity.edits import Look
from skyprep.identity.likeness import FEATURES, NEAR_DUPLICATE, Signature
from skyprep.pyramid.catalogue import Entry
from skyprep.pyramid.reader import Pyramid
from skyprep.pyramid.store.writer import Writer

_CANDIDATES = 8
_SIGNED_WIDTH = 128
_ROW = np.dtype(
    [("features", "f4", FEATURES), ("timed", "?"), ("elevation", "f8"), ("slack", "f8")], align=True
)


class Lookalikes:
    """The signatures of a store's skies. One search among 10,000 takes about a millisecond."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries: list[Entry] = []
        self._rows = np.empty(64, _ROW)
        for entry in entries:
            if entry.signature:
                self.add(entry)

    def add(self, entry: Entry) -> None:
        count, look = len(self._entries), look_of(entry)
        if count == len(self._rows):
            self._rows = np.tile(self._rows, 2)
        self._rows[count] = look.signature.features(), entry.captured_at is not None, *look.sun
        self._entries.append(entry)

    def nearest(self, entry: Entry, other_than: int | None = None) -> int | None:
        """Return the slot of a sky's nearest near-duplicate, `other_than` its own earlier version.

        Only the nearest counts, so a run of ever so slightly different clear skies is not joined
        end to end. Two timed skies are their days' own, however alike one camera makes them.
        """
        look, rows = look_of(entry), self._rows[: len(self._entries)]
        gaps, (elevation, slack) = rows["features"] - look.signature.features(), look.sun
        distances = np.einsum("ij,ij->i", gaps, gaps)
        distances[np.abs(rows["elevation"] - elevation) > rows["slack"] + slack] = np.inf
        if entry.captured_at:
            distances[rows["timed"]] = np.inf
        close = np.argpartition(distances, min(_CANDIDATES, len(rows)) - 1)[:_CANDIDATES]
        others = (self._entries[index] for index in close if distances[index] < np.inf)
        scored = [
            (look.signature.distance(look_of(other).signature), other.slot)
            for other in others
            if other.slot != other_than
        ]
        distance, slot = min(scored, default=(np.inf, None))
        return slot if distance < NEAR_DUPLICATE else None


def look_of(entry: Entry) -> Look:
    disc = entry.sun_elevation if entry.sun else None
    return Look(Signature.from_text(entry.signature), entry.native_width, disc)


def sign_old_skies(writer: Writer, damaged: Collection[int]) -> None:
    """Give the skies that have no signature one from their stored pixels."""
    pyramid = Pyramid(writer.path)
    for index, stored in enumerate(pyramid.catalogue):
        if not stored.signature and stored.slot not in damaged:
            with suppress(SkyError):
                sky = pyramid.sky(index, min(stored.native_width, _SIGNED_WIDTH))
                signature = Signature.of(sky).text()
                writer.relabel(replace(writer.entries[stored.slot], signature=signature))
