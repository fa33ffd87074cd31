"""Additions to the OpenAPI document, so that a form can be sent from the reference page."""

from typing import Any


def describe_forms(document: dict[str, Any]) -> None:
    """Edit every multipart form in place.

    Swagger UI presets a field that has no example, to "string" or to its first choice. It also
    joins a list's values with commas, unless the form's encoding says to send a part for each.
    """
    for operation in (one for path in document["paths"].values() for one in path.values()):
        form = operation.get("requestBody", {}).get("content", {}).get("multipart/form-data")
        if form is None:
            continue
        schema = document["components"]["schemas"][form["schema"]["$ref"].rpartition("/")[2]]
        for name, field in schema["properties"].items():
            if field.get("type") == "array":
                field["examples"] = [[]]
                form.setdefault("encoding", {})[name] = {"style": "form", "explode": True}
            elif field.get("default") is None:
                field["examples"] = [""]
