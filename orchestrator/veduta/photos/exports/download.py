"""An export as one stream of bytes, to send over HTTP."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

from veduta.outputs import Content, Output
from veduta_schemas.record import shown


@dataclass(frozen=True)
class Download:
    """An export as one file. A folder is a zip file, made as `chunks` is read."""

    name: str
    """Plain ASCII, so it is safe in a header."""
    media_type: str
    chunks: Iterator[bytes]


def download_of(output: Output, media_type: str) -> Download:
    if output.target.suffix == ".zip":
        return Download(output.target.name, media_type, _zipped(output))
    return Download(output.target.name, media_type, map(_made, output.files.values()))


class _Pipe(io.RawIOBase):
    """It cannot seek, so `zipfile` writes each member once, from start to end."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._written.append(bytes(data))
        return len(data)

    def drain(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)


def _zipped(output: Output) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in output.files.items():
            archive.writestr(shown(name), _made(content))
            yield pipe.drain()
    yield pipe.drain()


def _made(content: Content) -> bytes:
    return content if isinstance(content, bytes) else content()
