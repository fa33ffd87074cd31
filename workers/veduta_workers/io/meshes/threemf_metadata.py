"""What a 3MF file says about itself, read without its geometry."""

import html
import re

from lxml import etree

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.io.meshes.threemf_package import Package
from veduta_workers.io.meshes.xml_parser import local_name

_FEED_BYTES = 1 << 14


def read_metadata(data: bytes, limits: Limits) -> dict[str, str]:
    """Return the model's metadata as plain text, by lower-case name without any namespace.

    The core specification puts it before the resources, so only the model's first chunk is read.
    """
    package = Package(data, limits)
    found: dict[str, str] = {}
    start = next(package.chunks(package.main_model()), b"").lstrip()
    parser = etree.XMLPullParser(("start", "end"), resolve_entities=False, no_network=True)
    try:
        for at in range(0, len(start), _FEED_BYTES):
            parser.feed(start[at : at + _FEED_BYTES])
            for event, element in parser.read_events():
                if local_name(element) == "resources":
                    return found
                if event == "end" and local_name(element) == "metadata":
                    name = element.get("name", "").rpartition(":")[2].lower()
                    found[name] = _plain(element.text or "")
    except etree.XMLSyntaxError as error:
        raise InputError(f"is not well-formed XML ({error.msg})") from None
    return found


def _plain(text: str) -> str:
    """Projects from model-sharing sites hold their description as HTML, escaped once more."""
    untagged = re.sub(r"</?[a-zA-Z][^<>]*>", " ", html.unescape(text))
    return " ".join(html.unescape(untagged).split())
