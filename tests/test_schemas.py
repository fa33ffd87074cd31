from pathlib import Path

from veduta_schemas.export import json_schemas


def test_the_published_json_schemas_are_current():
    folder = Path(__file__).parents[1] / "schemas" / "json"
    published = {path.name: path.read_text() for path in folder.glob("*.json")}
    assert published == json_schemas(), "run `make schemas`"
