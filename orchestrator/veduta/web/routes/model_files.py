"""A model as bytes: its pictures, its surface for a 3D view, and its file."""

from collections.abc import Iterator
from functools import partial
from typing import IO, Annotated
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter
from fastapi import Query as InUrl
from fastapi.responses import StreamingResponse

from veduta.meshes.downloads import prepare_download
from veduta.meshes.materials import coloured_surface
from veduta.web.forms import Id
from veduta.web.pictures import Binary, Png
from veduta.web.service import Serving
from veduta_workers.meshes.identify.overlay import draw_overlay
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.rendering.renderer import encode_png

router = APIRouter(prefix="/meshes/{collection}", tags=["Meshes"])
_NUMBER = r"-?\d{1,9}(\.\d{1,24})?(e-\d{1,3})?"
_CHUNK_BYTES = 2**18
_Side = Annotated[int, InUrl(ge=16, le=1024)]


@router.get("/models/{id}/thumbnail", response_class=Png)
def model_thumbnail(collection: str, id: Id, service: Serving) -> Png:
    """The stored standard view, in the model's materials if the collection keeps them."""
    return Png(service.veduta.meshes(collection).thumbnail(id))


@router.get("/models/{id}/picture", response_class=Png)
async def model_picture(
    collection: str,
    id: Id,
    service: Serving,
    rotation: Annotated[
        str | None,
        InUrl(
            pattern=rf"^{_NUMBER}(,{_NUMBER}){{8}}$",
            description="A viewpoint's `rotation`, row by row, with commas.",
        ),
    ] = None,
    side: _Side = 256,
) -> Png:
    """A grey view from any viewpoint, such as a hit's, on a transparent background."""
    meshes = service.veduta.meshes(collection)
    cam_from_model = np.array(rotation.split(","), float).reshape(3, 3) if rotation else None
    return Png(await service.draw(lambda: meshes.picture(id, cam_from_model, side)))


@router.get("/models/{id}/surface", response_class=Binary)
def model_surface(collection: str, id: Id, service: Serving) -> Binary:
    """A small copy in the unit ball, little-endian.

    The number of vertices as uint32, then three float32 a vertex, then three uint32 a face.
    """
    vertices, faces = service.veduta.meshes(collection).preview(id)
    parts = np.array(len(vertices), "<u4"), vertices.astype("<f4"), faces.astype("<u4")
    return Binary(b"".join(part.tobytes() for part in parts))


@router.get("/models/{id}/materials", response_class=Binary)
async def model_materials(collection: str, id: Id, service: Serving) -> Binary:
    """The surface in its colours and textures, read from its file. Without any, it is empty.

    It is a safetensors file. `vertices` (float32) lie in the unit ball, and `faces` (uint32) index
    them. `colors` (uint8, sRGB) and `uv` (float32, v upwards) belong to each corner of each face.
    The faces from `starts[i]` to `starts[i + 1]` use the JPEG `texture.i`, if there is one.
    """
    index = service.veduta.meshes(collection).snapshot().opened(MeshIndex)
    limits = service.veduta.settings.limits
    return Binary(await service.draw(lambda: coloured_surface(index, index.find(id), limits)))


@router.get("/models/{id}/overlay", response_class=Png)
async def model_overlay(
    collection: str,
    id: Id,
    service: Serving,
    projection: Annotated[
        str,
        InUrl(
            pattern=rf"^{_NUMBER}(,{_NUMBER}){{11}}$",
            description="A detection's `projection`, row by row, with commas.",
        ),
    ],
    width: _Side,
    height: _Side,
    colour: Annotated[str, InUrl(pattern="^[0-9a-f]{6}$")] = "4daf4a",
) -> Png:
    """An identified model's silhouette and edges, transparent, to lay over the photo."""
    meshes = service.veduta.meshes(collection)
    matrix = np.array(projection.split(","), float).reshape(3, 4)
    rgb = np.frombuffer(bytes.fromhex(colour), np.uint8)
    return Png(
        await service.draw(
            lambda: encode_png(draw_overlay(*meshes.preview(id), matrix, width, height, rgb))
        )
    )


@router.get("/models/{id}/file", response_class=Binary)
def download_model(
    collection: str,
    id: Id,
    service: Serving,
    path: Annotated[
        str | None, InUrl(description="Which of its `paths` names the download: the first.")
    ] = None,
    sides: Annotated[
        bool, InUrl(description="If it has buffers, materials or textures, send all as a zip.")
    ] = False,
) -> StreamingResponse:
    """The file that was indexed, if the service can reach it and it has not changed."""
    index = service.veduta.meshes(collection).snapshot().opened(MeshIndex)
    download = prepare_download(index, index.find(id), path, sides, service.veduta.settings)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(download.name, safe='')}",
        "Content-Length": str(download.size),
    }
    return StreamingResponse(_chunks(download.content), 200, headers, Binary.media_type)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")
