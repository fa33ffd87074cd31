"""Error replies: one JSON format, with the HTTP status derived from the error's code."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from veduta.web.wording import plain
from veduta_schemas.errors import VedutaError
from veduta_schemas.record import Fault, shown
from veduta_schemas.web import Failure

_MAX_MESSAGE_LENGTH = 2000
STATUSES = {
    "usage": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "too_large": 413,
    "bad_input": 422,
    "missing_extra": 422,
    "sliced_file": 422,
    "client_left": 499,  # As nginx logs it.
    "unavailable": 503,
    "busy": 503,
}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"model": Failure, "description": meaning}
    for status, meaning in {
        "4XX": "The request is at fault; `error.code` says how.",
        "5XX": "The store, the broker or the service is at fault.",
    }.items()
}


def failure(code: str, message: str) -> JSONResponse:
    # A message may quote what the client sent, and rewording takes quadratic time in its length.
    if len(message) > _MAX_MESSAGE_LENGTH:
        message = f"{message[: _MAX_MESSAGE_LENGTH // 2]}…{message[-_MAX_MESSAGE_LENGTH // 2 :]}"
    body = Failure(error=Fault(code=code, message=plain(shown(message))))
    headers = {"WWW-Authenticate": "Bearer"} if code == "unauthorized" else None
    return JSONResponse(body.model_dump(), STATUSES.get(code, 500), headers)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(VedutaError)
    async def veduta_error(request: Request, error: VedutaError) -> JSONResponse:
        return failure(error.code, str(error))

    @app.exception_handler(RequestValidationError)
    async def validation_error(request: Request, error: RequestValidationError) -> JSONResponse:
        fault = error.errors()[0]
        return failure("usage", ": ".join([*map(str, fault["loc"][1:]), fault["msg"]]))

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> JSONResponse:
        codes = (code for code, status in STATUSES.items() if status == error.status_code)
        return failure(next(codes, "error"), error.detail)
