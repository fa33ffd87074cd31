"""The `datapackage.json` that Manyfold keeps in each model's folder: a Frictionless Data Package.

Manyfold writes the model's name as `title`, its tags as `keywords`, its notes as `description` and
its creator among `contributors`. Each resource's `path` starts from the package's folder.
"""

import posixpath
from functools import cached_property

from pydantic import ConfigDict, ValidationError

from veduta.annotations.tags import file_metadata
from veduta_schemas.annotations import FileMetadata
from veduta_schemas.errors import InputError
from veduta_schemas.meshes import Tags
from veduta_schemas.record import Record, first_fault


class _Described(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    title: str | None = None
    caption: str | None = None
    description: str | None = None


class _Resource(_Described):
    path: str | list[str] | None = None


class DataPackage(_Described):
    keywords: Tags = []
    resources: list[_Resource] | None = None
    contributors: list[_Described] | None = None

    @classmethod
    def parse(cls, text: str) -> "DataPackage":
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise InputError(f"is not a data package ({first_fault(error)})") from None

    @cached_property
    def files(self) -> dict[str, _Resource]:
        """The resources that are single files, by their relative paths."""
        single = (r for r in self.resources or () if isinstance(r.path, str))
        return {posixpath.normpath(str(r.path).replace("\\", "/")): r for r in single}

    def metadata_of(self, relative_path: str) -> FileMetadata:
        """Describe a file in the package's folder, whether or not it is among the resources."""
        own = self.files.get(relative_path, _Resource())
        paragraphs = [self.title, own.caption, own.description, self.caption, self.description]
        paragraphs += [f"By {one.title}" for one in self.contributors or () if one.title]
        return file_metadata(self.keywords, paragraphs)
