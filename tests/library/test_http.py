"""Tags and words over HTTP and through the queue."""

import pytest
from fastapi.testclient import TestClient

from veduta.web.app import create_app
from veduta_schemas.queued import SearchReply
from veduta_schemas.web import WebSettings
from veduta_workers.execution.queries import QueryHandler

TOKEN, READ_TOKEN = "0123456789abcdef", "fedcba9876543210"


@pytest.fixture
def api(veduta, meshes):
    app = create_app(veduta, WebSettings(token=READ_TOKEN, edit_token=TOKEN))
    url = "http://127.0.0.1/api/v1/meshes/meshes"
    return TestClient(app, url, headers={"Authorization": f"Bearer {TOKEN}"})


def test_a_caller_annotates_a_model_and_finds_it_again(api, meshes):
    id = meshes.model("boxes/lid.obj").id
    edit = {"add": ["red", "flat"], "note": "Fits", "add_ids": "A/1"}
    reader = {"Authorization": f"Bearer {READ_TOKEN}"}
    assert api.patch(f"/models/{id}", json=edit, headers=reader).status_code == 403
    assert api.get(f"/models/{id}", headers=reader).json()["tags"] == []
    assert api.patch(f"/models/{id}", json=edit).json()["tags"] == ["flat", "red"]
    assert api.get(f"/models/{id}").json()["note"] == "Fits"
    for filters in ({"tag": ["red", "flat"]}, {"external_id": "A/1"}, {"text": "fits"}):
        assert [m["id"] for m in api.get("/models", params=filters).json()["models"]] == [id]
    hits = api.post("/search", data={"text": "lid", "tag": ["red", ""]}).json()["results"]
    assert [hit["id"] for hit in hits] == [id]
    assert api.patch(f"/models/{id}", json={"add": [" "]}).json()["error"]["code"] == "usage"


def test_a_query_worker_sees_a_tag_at_once(veduta, meshes, names):
    handler = QueryHandler(veduta.settings)

    def ask():
        reply = handler.serve("search", b'{"text": "lid", "tag": "red"}')
        return names(SearchReply.model_validate_json(reply).result.results)

    assert ask() == []
    meshes.tag("drawers/lid.obj", add="red")
    assert ask() == ["drawers/lid.obj"]
