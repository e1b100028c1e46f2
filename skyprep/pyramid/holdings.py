"""Keeping each sky in a store once: which files it holds already, and what a new one replaces."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import chain

from skyprep.batch.report import Report
from skyprep.identity.origin import Origin, file_digest, frames_of, numbered
from skyprep.pyramid.catalogue import Entry
from skyprep.pyramid.labels_file.overrides import overrides_of
from skyprep.pyramid.listing import Listing
from skyprep.pyramid.lookalikes import Lookalikes, sign_old_skies
from skyprep.pyramid.sources import Prepared, SourceFile
from skyprep.pyramid.store.writer import Writer
from skyprep.pyramid.versions import earlier_versions, stale_merges
from skyprep.support.threads import in_threads


class Holdings:
    """A store's skies during one build. Slots and names never change."""

    def __init__(self, writer: Writer) -> None:
        self.writer, self.home = writer, writer.path.resolve().parent
        self._listed = listed = Listing(writer.entries)
        checked = zip(listed, in_threads(writer.is_whole, listed), strict=True)
        self._damaged = {entry.slot for entry, whole in checked if not whole}
        self._has_old_skies = any(not entry.origin for entry in listed)
        self._by_frame = {frame: e.slot for e in writer.entries for frame in frames_of(e.origin)}
        self._stale: set[int] = set()
        self._slots: dict[str, int] = {}
        self._files: dict[int, list[SourceFile]] = defaultdict(list)
        self._displaced: list[SourceFile] = []
        self._asked: dict[str, SourceFile] = {}
        self._report = Report()

    def entry_of(self, file: SourceFile) -> Entry | None:
        slot = self._slots.get(file.source, -1)
        return self.writer.entries[slot] if slot in self._listed.slots else None

    def whole_digests(self) -> frozenset[str]:
        return frozenset(e.digest for e in self._listed if e.slot not in self._damaged)

    def drop_superseded(self, files: list[SourceFile]) -> list[SourceFile]:
        """Return the files that no other merge supersedes, and mark the skies that one does."""
        stale = stale_merges(self._listed, files, self.home)
        self._stale = {key for key in stale if isinstance(key, int)}
        note = "superseded by another merge of its frames, so it is left out."
        self._report.note(note, (file.name for file in files if file in stale))
        return [file for file in files if file not in stale]

    def wanted(self, files: list[SourceFile]) -> list[SourceFile]:
        """Return the files that must be read, and those of damaged skies though not given."""
        for file in files:
            for entry in self._listed.find("fingerprint", file.fingerprint):
                if entry.origin and entry.slot not in self._damaged:
                    self._hold(file, entry)
        wanted = [file for file in files if file.source not in self._slots]
        given = {file.source for file in files}
        for entry in (self.writer.entries[slot] for slot in sorted(self._damaged - self._stale)):
            if entry.source not in given and (path := self.home / entry.source).is_file():
                file = SourceFile.at(path, entry.name, self.home)
                if not entry.origin or file.metadata.origin in ((), entry.origin):
                    wanted.append(file)
        self._asked = {file.source: file for file in [*files, *wanted]}
        # An edited file goes first, so that it keeps its name and labels, and not a copy of it.
        return sorted(wanted, key=lambda file: not self._listed.find("source", file.source))

    def displaced(self) -> list[SourceFile]:
        """Return the copies of skies that have just been replaced, which now need storing."""
        files, self._displaced = self._displaced, []
        return files

    def add(self, prepared: Prepared) -> None:
        """Store, repair or pass over the sky of one file."""
        file, sky = prepared.file, prepared.sky
        same = next(iter(self._listed.find("digest", prepared.digest)), None)
        if same and same.slot not in self._damaged:
            self._hold(file, same, prepared.origin)
        elif sky is None:
            self._displaced.append(file)
        elif same and self.writer.repair(same, sky):
            self._damaged.remove(same.slot)
            self._hold(file, same, prepared.origin)
            self._report.done.append(file.name)
            self._report.notes["it was damaged, and is repaired from its file."].append(same.name)
        else:
            lookalikes = self._lookalikes  # first, as it signs the skies that are compared
            earlier = earlier_versions(self._listed, file, sky.entry, self.home)
            old = same or next(chain(self._old_copies(file), earlier), None)
            if old and not same and self._is_better(old, sky.entry):
                self._assign(file, old.slot)
                self._report.notes["the store has this sky from another file."].append(file.name)
            else:
                self.writer.append(replace(sky, entry=self._successor(sky.entry, old)))
                lookalikes.add(self.writer.entries[-1])
                self._list(file, self.writer.entries[-1], old)

    def finish(self, files: list[SourceFile], report: Report) -> None:
        """Withdraw the superseded skies, and say what was done."""
        for slot in sorted(self._stale & self._listed.slots):
            entry = self.writer.entries[slot]
            self.writer.relabel(replace(entry, superseded=True))
            self._listed.slots.remove(slot)
            self._report.notes["superseded, so it leaves the catalogue."].append(entry.name)
        done = set(self._report.done)
        report.done += dict.fromkeys(self._report.done)
        report.skipped += [f.name for f in files if f.name not in done and self.entry_of(f)]
        for note, names in self._report.notes.items():
            report.note(note, names)
        for entry in (entry for entry in self._listed if entry.slot in self._damaged):
            report.failures.append(
                f"{self.writer.path}: {entry.name} is damaged, and {entry.source} no longer holds"
                " it. Build again from a folder that does, or into a new store."
            )

    def _hold(self, file: SourceFile, entry: Entry, origin: Origin = ()) -> None:
        """Note that a file has a stored sky's content, and follow the sky if its file moved."""
        self._assign(file, entry.slot)
        if entry.source == file.source or not self._is_in_place(entry):
            entry = replace(entry, origin=origin or entry.origin, **file.columns)
            self.writer.relabel(entry)
            self._listed.enter(entry)
        elif origin:
            self._report.notes[f"the same sky as {entry.name}."].append(file.name)
        if origin:  # version 0.1.0 stored a renamed file twice
            for old in self._old_copies(file):
                self._stale.add(old.slot)
                if not (entry.automatic or entry.extra):
                    self.writer.relabel(overrides_of(old).applied_to(entry))

    def _is_in_place(self, entry: Entry) -> bool:
        """Whether the file that a sky was stored from is as it was."""
        path = self.home / entry.source
        file = self._asked.get(entry.source) or SourceFile.at(path, entry.name, self.home)
        return file.fingerprint == entry.fingerprint

    def _old_copies(self, file: SourceFile) -> list[Entry]:
        """Return the skies without origin that were stored from this file, or from its last."""
        digests = [file_digest(file.path), *file.lineage] if self._has_old_skies else []
        return [old for digest in digests for old in self._listed.find("digest", digest)]

    def _is_better(self, old: Entry, new: Entry) -> bool:
        """Of two files of one sky, the wider is stored, or else the newer."""
        if old.source == new.source or old.origin != new.origin or old.slot in self._damaged:
            return False
        if old.native_width != new.native_width or not self._is_in_place(old):
            return old.native_width > new.native_width
        before, now = ((self.home / entry.source).stat().st_mtime_ns for entry in (old, new))
        return before >= now

    def _successor(self, new: Entry, old: Entry | None) -> Entry:
        """Return the entry with a name of its own, and with what it takes over from `old`."""
        if old and not (old.slot in self._stale and old.origin):
            new = replace(new, name=old.name)
        else:
            holders = ((name, self._listed.find("name", name)) for name in numbered(new.name))
            free = next(n for n, held in holders if all(e.slot in self._stale for e in held))
            new = replace(new, name=free)
        new = replace(new, resembles=self._lookalikes.nearest(new, old.slot if old else None))
        # Should the build stop before groups are joined, copies are together all the same.
        twin = old or (None if new.resembles is None else self.writer.entries[new.resembles])
        if twin and not new.captured_at:
            new = replace(new, group=twin.automatic.get("group", twin.group))
        slots = [self._by_frame[frame] for frame in new.origin if frame in self._by_frame]
        labelled = old or (self.writer.entries[max(slots)] if slots else None)
        if labelled:
            new = overrides_of(labelled).applied_to(new)
        return replace(new, replaces=old.slot if old else None)

    def _list(self, file: SourceFile, entry: Entry, old: Entry | None) -> None:
        self._listed.enter(entry)
        self._assign(file, entry.slot)
        self._report.done.append(file.name)
        if old is None:
            if entry.name != file.name:
                self._report.notes["numbered, because another sky has its name."].append(entry.name)
            return
        self._listed.slots.remove(old.slot)
        for copy in (copy for copy in self._files.pop(old.slot, ()) if copy.source != file.source):
            self._assign(copy, entry.slot)
            if old.source == file.source and old.origin != entry.origin:
                self._displaced.append(copy)
        note = "its file changed, so it replaces the stored sky."
        if not old.origin:
            note = "stored by an earlier version, so it was analysed anew."
        elif old.digest == entry.digest:
            note = "it was damaged, and is stored again from its file."
        self._report.notes[note].append(entry.name)

    def _assign(self, file: SourceFile, slot: int) -> None:
        self._slots[file.source] = slot
        self._files[slot].append(file)

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        if self._has_old_skies:
            sign_old_skies(self.writer, self._damaged)
        return Lookalikes(self.writer.entries)
