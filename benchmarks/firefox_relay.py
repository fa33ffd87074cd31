"""Starts Firefox for Playwright, and relays WebDriver BiDi between the two.

Playwright sets each context's colour scheme with a command that Firefox ESR 153 does not know yet.
The relay answers that one itself. Usage: firefox_relay.py FIREFOX ARGUMENT...
"""

import asyncio
import json
import re
import sys
from functools import partial

from websockets.asyncio.client import connect
from websockets.asyncio.server import ServerConnection, serve

_UNKNOWN = "emulation.setMediaFeaturesOverride"
_READY = "WebDriver BiDi listening on "


async def _relay(address: str, playwright: ServerConnection) -> None:
    async with connect(
        f"{address}/session", max_size=None, proxy=None, ping_interval=None
    ) as firefox:

        async def answers() -> None:
            async for message in firefox:
                await playwright.send(message)

        passing = asyncio.create_task(answers())
        async for message in playwright:
            if (command := json.loads(message))["method"] == _UNKNOWN:
                reply = {"type": "success", "id": command["id"], "result": {}}
                await playwright.send(json.dumps(reply))
            else:
                await firefox.send(message)
        passing.cancel()


async def main() -> None:
    firefox = await asyncio.create_subprocess_exec(*sys.argv[1:], stderr=asyncio.subprocess.PIPE)
    assert firefox.stderr
    async for line in firefox.stderr:
        text = line.decode(errors="replace").rstrip()
        if found := re.search(f"{_READY}(.*)", text):
            handler = partial(_relay, found[1])
            server = await serve(handler, "127.0.0.1", 0, max_size=None, ping_interval=None)
            text = f"{_READY}ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    asyncio.run(main())
