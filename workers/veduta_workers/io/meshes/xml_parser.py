"""Parsing XML safely, for 3MF and COLLADA."""

from typing import TypeAlias

from lxml import etree

from veduta_schemas.errors import InputError

Element: TypeAlias = etree._Element


def parse_xml(data: bytes) -> Element:
    """Return the root. No entity is expanded and nothing outside `data` is read."""
    parser = etree.XMLParser(
        resolve_entities=False,
        no_network=True,
        huge_tree=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        return etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"is not well-formed XML, or is cut short ({error.msg})") from None


def local_name(element: Element) -> str:
    """Return a tag without its namespace."""
    return str(element.tag).rpartition("}")[2]
