"""XMP sidecars that give each photo its site, position and heading."""

import re
from pathlib import Path

from lxml import etree

from veduta.outputs import Output
from veduta.photos.exports.names import names_below_shared_folder, nested_names
from veduta.photos.exports.site import ExportedSite
from veduta.sources.request import PathLike
from veduta_schemas.errors import UsageError
from veduta_schemas.photos import Photo, Unplaced

_NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "veduta": "urn:veduta:xmp:1.0/",
}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def export_xmp(export: ExportedSite, target: PathLike) -> Output:
    """Name each as its file plus `.xmp`, in the same folders. A video's frames have no file."""
    photos: list[Photo | Unplaced] = [*export.site.photos, *export.unposed()]
    packets = {
        path: _packet(_properties(export, photo))
        for photo in photos
        if photo.time_s is None
        for path in filter(None, (export.os_path(photo), photo.raw_path))
    }
    if not packets:
        raise UsageError(f"site {export.name} has only frames of videos, which take no sidecars")
    names = nested_names(names_below_shared_folder(list(packets)).values())
    files = {f"{name}.xmp": packet for name, packet in zip(names, packets.values(), strict=True)}
    return Output(Path(target), files, kind="xmp", heeds_force=False)


def _properties(export: ExportedSite, photo: Photo | Unplaced) -> dict[str, str]:
    """A photo library takes a position for a fact, so a doubtful pose gives none."""
    site = export.site
    found = {"veduta:Site": site.id, "veduta:PhotoId": photo.id}
    if site.name:
        found["Iptc4xmpCore:Location"] = site.name
    if not isinstance(photo, Photo):
        return found
    found["veduta:Doubtful"] = str(photo.doubtful)
    if photo.doubtful or not (at := photo.position):
        return found
    latitude, longitude = _coordinate(at.latitude, "NS"), _coordinate(at.longitude, "EW")
    found |= {
        "exif:GPSVersionID": "2.2.0.0",
        "exif:GPSMapDatum": "WGS-84",
        "exif:GPSLatitude": latitude,
        "exif:GPSLongitude": longitude,
        # By these, a later ingest tells this estimate from a geotag.
        "veduta:EstimatedLatitude": latitude,
        "veduta:EstimatedLongitude": longitude,
    }
    if at.altitude_m is not None:
        found["exif:GPSAltitudeRef"] = str(int(at.altitude_m < 0))
        found["exif:GPSAltitude"] = _rational(abs(at.altitude_m))
    if (heading := export.direction(photo)["heading_deg"]) is not None:
        found |= {"exif:GPSImgDirectionRef": "T", "exif:GPSImgDirection": _rational(heading)}
    return found


def _coordinate(degrees: float, hemispheres: str) -> str:
    whole, millionths = divmod(round(abs(degrees) * 60e6), 60_000_000)
    return f"{whole},{millionths / 1e6:.6f}{hemispheres[degrees < 0]}"


def _rational(value: float) -> str:
    return f"{round(100 * value)}/100"


def _packet(properties: dict[str, str]) -> bytes:
    root = etree.Element(_qualified("x:xmpmeta"), nsmap=_NAMESPACES)
    rdf = etree.SubElement(root, _qualified("rdf:RDF"))
    description = etree.SubElement(rdf, _qualified("rdf:Description"))
    description.set(_qualified("rdf:about"), "")
    for name, text in properties.items():
        etree.SubElement(description, _qualified(name)).text = _NOT_IN_XML.sub("\ufffd", text)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def _qualified(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"
