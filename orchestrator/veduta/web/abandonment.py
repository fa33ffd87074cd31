"""Dropping work whose client has hung up, as a page does when a newer search overtakes one."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from fastapi import Request

from veduta_schemas.errors import UsageError

T = TypeVar("T")


async def unless_abandoned(request: Request, answer: Awaitable[T]) -> T:
    """Work that still waits for a thread is cancelled. The request's body must have been read."""
    working, gone = asyncio.ensure_future(answer), asyncio.ensure_future(_disconnection(request))
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise UsageError("the client hung up")
        return working.result()
    finally:
        working.cancel()
        gone.cancel()


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
