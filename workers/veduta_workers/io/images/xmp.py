"""The simple properties of an XMP packet."""

from xml.etree import ElementTree


def read_xmp(packet: bytes) -> dict[str, str]:
    """Return each property's text by its name, without the namespace. A bad packet has none.

    RDF may write a property as an attribute or as an element.
    """
    try:
        root = ElementTree.fromstring(packet.rstrip(b"\0"))
    except (ElementTree.ParseError, LookupError, ValueError):
        return {}
    properties = {}
    for element in root.iter():
        for name, text in [*element.attrib.items(), (element.tag, element.text)]:
            if text and text.strip():
                properties[name.rpartition("}")[2]] = text.strip()
    return properties
