"""The HTTP service of projects/serving, on loopback."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from mmfood import Inferencer
from mmfood.data.photos import png_bytes
from projects.serving.app import MOST_BYTES
from projects.serving.load import running_service


@pytest.fixture(scope="module")
def client(exported):
    with running_service(exported, workers=2) as (client, _):
        yield client


def test_concurrent_uploads_each_get_their_own_answer(client, exported, plates):
    photos, model = sorted(plates.glob("val/img/*")) * 3, Inferencer(exported)
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(
            lambda path: client.post("/predict", files=dict(photo=(path.stem, path.read_bytes()))), photos
        )
    assert [answer.json() for answer in answers] == [model(photo).to_dict() for photo in photos]
    assert client.get("/").json() == dict(classes=model.classes, risk=0.1)


def test_bad_uploads_are_refused_and_the_service_goes_on(client, plates):
    photo = (plates / "val/img/plate_000.jpg").read_bytes()
    for content, status, cause in [
        (b"", 400, "not a readable image"),
        (b"a shopping list", 400, "not a readable image"),
        (photo[:900], 400, "truncated or damaged"),
        (png_bytes(Image.new("1", (9000, 9000))), 413, "megapixels"),
        (bytes(MOST_BYTES + 1), 413, "Too Large"),
        (photo, 200, "servings"),
    ]:
        answer = client.post("/predict", files=dict(photo=("lunch.jpg", content)))
        assert answer.status_code == status and cause in answer.text
    for request in (dict(files=dict(other=photo)), dict(data=dict(photo="lunch.jpg")), dict(content=photo)):
        assert "field called photo" in client.post("/predict", **request).json()["error"]
