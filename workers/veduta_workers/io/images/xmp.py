"""The simple properties of an XMP packet."""

from xml.etree import ElementTree

_ABOUT_OTHER_THINGS = ("LocationShown", "Pantry")
"""Structures that repeat the photo's own properties, for its subject or for its ingredients."""


def read_xmp(packet: bytes) -> dict[str, str]:
    """Return each property's text by its name, without the namespace. A bad packet has none.

    RDF may write a property as an attribute or as an element. An array has an item on each line,
    and a text in several languages has the first.
    """
    try:
        root = ElementTree.fromstring(packet.rstrip(b"\0"))
    except (ElementTree.ParseError, LookupError, ValueError):
        return {}
    properties = {}
    for element in root.iter():
        if element.tag.endswith(_ABOUT_OTHER_THINGS):
            element.clear()
        items = element.findall("{*}Alt/{*}li")[:1] or element.findall("*/{*}li")
        lines = (" ".join((item.text or "").split()) for item in items or [element])
        for name, text in [*element.attrib.items(), (element.tag, "\n".join(lines))]:
            if text.strip():
                properties[name.rpartition("}")[2]] = text.strip()
    return properties
