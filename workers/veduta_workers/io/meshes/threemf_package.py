"""The zip package of a 3MF file, and its models' long lists of vertices and triangles."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.io.meshes.rows import ascii_compatible
from veduta_workers.io.meshes.source import INCOMPLETE
from veduta_workers.io.meshes.tokens import Floats, scan_attributes
from veduta_workers.io.meshes.xml_parser import Element, parse_xml
from veduta_workers.io.meshes.zip_package import ZipPackage, member_key

_MAX_TAGS = 2_000_000
_LIST_OR_COMMENT = re.compile(rb"<(?:!--|((?:\w+:)?(?:vertices|triangles))(?:\s[^<>]*)?(?<!/)>)")


@dataclass(frozen=True)
class Model:
    """A model's XML with its lists cut out: as a tree they would take gigabytes."""

    root: Element
    text: bytes

    def table(self, element: Element | None, names: str) -> Floats:
        """Return (entries, names): the attributes in a list, with NaN for those left out."""
        start, end = (0, 0) if element is None else map(int, element.get("bytes", "0 0").split())
        codes = np.array([int.from_bytes(name.encode()) for name in names.split()])
        table = np.full((self.text.count(b"<", start, end), len(codes)), np.nan)
        return table[: scan_attributes(np.frombuffer(self.text, np.uint8)[start:end], codes, table)]


class Package(ZipPackage):
    def __init__(self, data: bytes, limits: Limits) -> None:
        super().__init__(data, limits, "3MF")
        self._faces = 0

    def main_model(self) -> str:
        if "_rels/.rels" in self:
            for link in parse_xml(self.read("_rels/.rels")).iter("{*}Relationship"):
                if link.get("Type", "").endswith("/3dmodel"):
                    return member_key(link.get("Target", ""))
        return "3d/3dmodel.model"

    def model(self, path: str) -> Model:
        unpacked = io.BytesIO()
        for chunk in self.chunks(path):
            self._faces += chunk.count(b"<triangle ")
            self.limits.check("max_faces", self._faces)
            unpacked.write(chunk)
        text = ascii_compatible(unpacked.getvalue())
        skeleton = b"".join(_without_lists(text))
        if skeleton.count(b"<") > _MAX_TAGS:
            raise InputError(f"has over {_MAX_TAGS:,} XML tags besides its vertices and triangles")
        return Model(parse_xml(skeleton), text)


def _without_lists(text: bytes) -> Iterator[bytes]:
    """Yield the XML without comments, and with each list replaced by its byte range."""
    at = 0
    while match := _LIST_OR_COMMENT.search(text, at):
        tag = match[1]
        end = text.find(b"</" + tag if tag else b"-->", match.end())
        if end < 0:
            raise InputError(f"has a model that is cut short; {INCOMPLETE}")
        yield text[at : match.start()]
        if tag:
            yield b'<%b bytes="%d %d">' % (tag, match.end(), end)
        at = end if tag else end + len(b"-->")
    yield text[at:]
