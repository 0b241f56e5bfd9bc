"""An HTTP service that answers an uploaded photo with its servings, as JSON."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

from anyio import CapacityLimiter, to_thread
from starlette.applications import Starlette
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from mmfood import Inferencer, InputError
from mmfood.data import image_size

MOST_BYTES = 25_000_000
MOST_PIXELS = 60_000_000  # A small file can hold a picture that fills the memory.


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[dict[str, object]]:
    # One photo at a time in each worker: more would share its cores, and multiply its memory.
    yield dict(model=Inferencer(os.environ["MMFOOD_MODEL"]), turn=CapacityLimiter(1))


def answer(model: Inferencer, upload: IO[bytes], name: str) -> JSONResponse:
    content = upload.read()
    try:
        width, height = image_size(content)
        if width * height > MOST_PIXELS:
            return JSONResponse(dict(error=f"The photo is over {MOST_PIXELS // 10**6} megapixels. Shrink it."), 413)
        return JSONResponse(model(content).to_dict() | dict(image=name))
    except InputError as error:
        return JSONResponse(dict(error=str(error)), 400)


async def predict(request: Request) -> JSONResponse:
    async with request.form(max_files=1) as form:
        photo = form.get("photo")
        if not isinstance(photo, UploadFile):
            return JSONResponse(dict(error="Send the file in a form field called photo."), 400)
        state = request.state
        return await to_thread.run_sync(answer, state.model, photo.file, photo.filename or "", limiter=state.turn)


async def describe(request: Request) -> JSONResponse:
    model = request.state.model
    return JSONResponse(dict(classes=model.classes, risk=model.calibration.risk if model.calibration else None))


routes = [Route("/", describe), Route("/predict", predict, methods=["POST"])]
app = Starlette(routes=routes, lifespan=lifespan, max_body_size=MOST_BYTES)
