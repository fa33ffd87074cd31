"""Scanning one archive, and those nested in it, as a folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from veduta.sources.digests import Digester, FileTypes, require_unchanged, wait_until_quiet
from veduta.sources.listing import covers, suffix_of
from veduta.sources.sidecars import SidecarIndex
from veduta_schemas.archive_paths import is_archive
from veduta_schemas.errors import LimitError
from veduta_schemas.limits import Limits
from veduta_schemas.sources import ScannedArchive, SourceFile
from veduta_workers.io.files import ArchiveError, SourceReader, UnreadError
from veduta_workers.io.folders import FileStat
from veduta_workers.io.suffixes import DATA_PACKAGE
from veduta_workers.storage.keys import digest_of


@dataclass
class ArchiveContents:
    files: list[SourceFile]
    record: ScannedArchive
    lasting: bool = True
    """False if something failed that may succeed next time, although nothing has changed."""


class ArchiveScanner:
    """Threads may share one."""

    def __init__(
        self,
        types: FileTypes,
        limits: Limits,
        is_excluded: Callable[[str], bool],
        patterns_around: Callable[[str], object],
    ) -> None:
        self._types = types
        self._limits = limits
        self._is_excluded = is_excluded
        self._patterns_around = patterns_around
        self._settings = digest_of(
            sorted(types.suffixes), sorted(types.unread_suffixes), limits.model_dump()
        )

    def recall(
        self, record: ScannedArchive, file_stat: FileStat, catalogued: Sequence[SourceFile]
    ) -> ArchiveContents | None:
        """Return the contents of an unchanged archive, if the catalog still has them all."""
        files = [f for f in catalogued if f.stamp == file_stat.stamp and not f.missing]
        now = (file_stat.stamp, self._settings_of(record.path), len(files))
        is_current = now == (record.stamp, record.settings, record.files)
        return ArchiveContents(files, record) if is_current else None

    def scan(self, path: str, file_stat: FileStat) -> ArchiveContents:
        files: list[SourceFile] = []
        unread: list[str] = []
        packages: list[str] = []
        errors: dict[str, Exception] = {}
        wait_until_quiet(file_stat)
        with SourceReader(self._limits) as reader:
            waiting = [path]
            while waiting:
                try:
                    archive = reader.archive(at := waiting.pop())
                except UnreadError as error:
                    errors[at] = error
                    continue
                types = self._types
                sidecars = SidecarIndex(
                    p for p in archive.paths() if suffix_of(p) in types.sidecar_suffixes
                )
                digester = Digester(types.kind, f"{at}!", reader, types.side_file_names, sidecars)
                for member in archive.paths():
                    if not covers(at, member) or self._is_excluded(member):
                        continue
                    if is_archive(member):
                        waiting.append(member)
                    elif member.endswith(f"/{DATA_PACKAGE}"):
                        packages.append(member)
                    elif suffix_of(member) in self._types.unread_suffixes:
                        unread.append(member)
                    elif suffix_of(member) in self._types.suffixes:
                        try:
                            files.append(digester.digest(member, archive.stat(member) or file_stat))
                        except (UnreadError, LimitError) as error:
                            errors[member] = error
        try:
            require_unchanged(path, file_stat)
        except UnreadError as error:
            files, unread, errors = [], [], {path: error}
        record = ScannedArchive(
            path=path,
            stamp=file_stat.stamp,
            settings=self._settings_of(path),
            files=len(files),
            unread=unread,
            packages=packages,
            failed=[(at, str(error)) for at, error in errors.items()],
        )
        lasting = all(isinstance(error, ArchiveError | LimitError) for error in errors.values())
        return ArchiveContents(files, record, lasting)

    def _settings_of(self, path: str) -> str:
        return digest_of(self._settings, ascii(self._patterns_around(path)))
