"""Building a pyramid from a folder of skies, or appending to one."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from skyprep.batch.jobs import Job, fingerprint
from skyprep.batch.report import Report
from skyprep.batch.runner import run_batch
from skyprep.errors import SkyError
from skyprep.formats.find import find_skies
from skyprep.formats.read import memory_to_read
from skyprep.metadata import may_be_one_capture
from skyprep.pyramid.catalogue import Entry, current
from skyprep.pyramid.overrides import Row, match, misspelt_columns, overrides_of, read_overrides
from skyprep.pyramid.sequences import PackedMask, sequence_obstacles
from skyprep.pyramid.sources import prepare, source_grid
from skyprep.pyramid.writer import Writer, open_writer

if TYPE_CHECKING:
    from skyprep.pyramid.encoding import EncodedSky

_WORKING_COPIES = 5


def build_pyramid(
    source: str | os.PathLike[str] = "domes",
    store: str | os.PathLike[str] = "pyramid.zarr",
    *,
    labels: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Report:
    """Add the skies in `source` to the store, each with its sun separated and its labels.

    Skies that the store already holds are skipped, and one whose file has changed is replaced.
    `labels` is a CSV file that overrides the computed labels, of new and of stored skies.
    """
    store = Path(store)
    rows = read_overrides(Path(labels)) if labels else {}
    unreadable: list[str] = []
    skies = find_skies(Path(source), exclude=[store], failures=unreadable)
    with open_writer(store, _first_projection(skies.values())) as writer:
        held = _held(skies, writer)
        new = {
            name: path
            for name, path in skies.items()
            if fingerprint([path]) not in (entry.fingerprint for entry in held.get(name, ()))
        }
        stored_before = len(writer.entries)
        obstacles, failures = sequence_obstacles(skies, new, scheduler)
        report = run_batch(
            _jobs(new, held, obstacles, writer),
            title="Building the pyramid",
            total=len(new),
            scheduler=scheduler,
            collect=partial(_append, writer, held),
        )
        report.failures += unreadable + failures
        report.skipped += [name for name in skies if name not in new]
        for entry in writer.entries[stored_before:]:
            if entry.replaces is not None:
                report.notes["its file changed, so it replaces the stored sky."].append(entry.name)
        _relabel(writer, rows, report)
    return report


def _first_projection(paths: Iterable[Path]) -> str:
    """Return the projection of the first usable sky, which becomes that of a new store."""
    errors = []
    for path in paths:
        try:
            return source_grid(path).name
        except (SkyError, OSError) as error:
            errors.append(error)
    raise errors[0]


def _source(path: Path, writer: Writer) -> str:
    home = writer.path.resolve().parent
    return Path(os.path.relpath(path.parent.resolve(), home), path.name).as_posix()


def _held(skies: dict[str, Path], writer: Writer) -> dict[str, list[Entry]]:
    """Return the stored skies with each name, or from its file when built from another folder."""
    held, by_source = defaultdict(list), defaultdict(list)
    for entry in current(writer.entries):
        held[entry.name].append(entry)
        by_source[entry.source].append(entry)
    for name, path in skies.items() if by_source else ():
        held[name] += [entry for entry in by_source[_source(path, writer)] if entry.name != name]
    return held


def _jobs(
    skies: dict[str, Path],
    held: dict[str, list[Entry]],
    obstacles: dict[str, PackedMask],
    writer: Writer,
) -> Iterator[Job]:
    for name, path in skies.items():
        work = partial(
            prepare,
            path.absolute(),
            name=name,
            source=_source(path, writer),
            fingerprint=fingerprint([path]),
            projection=writer.projection_name,
            known_digests=frozenset(entry.digest for entry in held.get(name, ())),
            obstacles=obstacles.get(name),
        )
        yield Job(name, work, memory=_WORKING_COPIES * memory_to_read(path))


def _append(writer: Writer, held: dict[str, list[Entry]], sky: "EncodedSky") -> None:
    entry = sky.entry
    for old in held.get(entry.name, ()):
        if old.source == entry.source and may_be_one_capture(old.time, entry.time):
            entry = replace(overrides_of(old).applied_to(entry), replaces=old.slot)
    writer.append(replace(sky, entry=entry))


def _relabel(writer: Writer, rows: dict[str, Row], report: Report) -> None:
    for column, label in misspelt_columns(rows.values()).items():
        report.notes[f"this column sets no label. Did you mean {label}?"].append(column)
    for key, entries in match(rows, current(writer.entries)).items():
        row = rows[key]
        if not entries:
            report.notes["in the labels file, but names no single sky."].append(row.file)
        for entry in entries:
            relabelled = row.applied_to(entry)
            writer.relabel(relabelled)
            if row.labels.keys() - relabelled.automatic.keys():
                note = "the sun's disc shows, so its measured direction is kept."
                report.notes[note].append(entry.name)
