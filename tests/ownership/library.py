"""Small libraries of meshes and photos, and the things that people do to them."""

import hashlib
import io
from functools import cache

from PIL import Image

from photos.album import scene

SIZE = (400, 300)


@cache
def photo(number, seed=0):
    return scene(seed).jpeg(scene(seed).shot(number, 50, SIZE))


def write_photos(folder, numbers, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        (folder / f"{number}.jpg").write_bytes(photo(number, seed))
    return folder


def rated(data, stars):
    """Add an XMP rating as a photo manager does, without touching the pixels."""
    xmp = b'http://ns.adobe.com/xap/1.0/\0<x xmp:Rating="%d"/>' % stars
    return data[:2] + b"\xff\xe1" + (len(xmp) + 2).to_bytes(2) + xmp + data[2:]


def resized(data):
    file = io.BytesIO()
    Image.open(io.BytesIO(data)).resize((360, 270), Image.LANCZOS).save(file, "JPEG", quality=95)
    return file.getvalue()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def ids_by_path(collection):
    """What readers are shown."""
    if collection.kind == "meshes":
        return {path: m.id for m in collection.models(limit=999).models for path in m.paths}
    return {photo.path: photo.id for photo in all_photos(collection)}


def all_photos(photos):
    found = photos.sites()
    return [*found.unplaced, *(photo for site in found.sites for photo in site.photos)]


def damage(store, key, how):
    if how == "delete":
        store.delete(key)
    else:
        store.put(key, bytes(byte ^ 1 for byte in store.get(key)[:4096]))
