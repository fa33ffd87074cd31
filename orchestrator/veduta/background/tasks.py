"""What a background run can do. Tasks compare by value, so that a queue can merge equal ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO

from veduta.client import Veduta
from veduta.sources.request import Request
from veduta.uploads import Uploads
from veduta_schemas.sources import Kind
from veduta_workers.storage.snapshots import COMMANDS

_DEMO_UPLOADS: dict[Kind, str] = {"meshes": "Demo models", "photos": "Demo square"}


@dataclass(frozen=True)
class Call:
    """Calls a method of a collection, such as `index` or `merge`."""

    collection: str
    kind: Kind
    method: str
    arguments: tuple[object, ...] = ()
    options: Mapping[str, object] = field(default_factory=dict)

    def __call__(self, veduta: Veduta) -> object:
        collection = veduta.collection(self.collection, self.kind)
        return getattr(collection, self.method)(*self.arguments, **self.options)


@dataclass(frozen=True)
class DropDeletedUploads:
    """Takes the uploads that were deleted out of a collection, however many they are."""

    collection: str
    kind: Kind

    def __call__(self, veduta: Veduta) -> object:
        collection = veduta.collection(self.collection, self.kind)
        request = Request([Uploads(veduta, self.collection).location], after_deletion=True)
        return collection.update(collection.job(), request)


@dataclass(frozen=True)
class LoadDemo:
    """Generates the demo's files of one kind as an upload, and adds them to a collection."""

    collection: str
    kind: Kind
    options: Mapping[str, object]

    def __call__(self, veduta: Veduta) -> object:
        from veduta.demo.files import demo_files  # The service itself never needs trimesh.

        uploads = Uploads(veduta, self.collection)
        for name, data in demo_files(self.kind).items():
            if not uploads.has(path := f"{_DEMO_UPLOADS[self.kind]}/{name}"):
                uploads.add(path, BytesIO(data))
        sources, options = (uploads.location,), {**self.options, "reindex": True}
        return Call(self.collection, self.kind, COMMANDS[self.kind], sources, options)(veduta)
