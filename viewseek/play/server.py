"""The play page's server, on loopback and under a path that cannot be guessed."""

import contextlib
import secrets
from collections.abc import AsyncIterator
from pathlib import Path

from aiohttp import web

from viewseek.play.desk import Desk
from viewseek.schemas.errors import InputError


@contextlib.asynccontextmanager
async def serving(desk: Desk, port: int) -> AsyncIterator[str]:
    """Yields the page's address."""

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(Path(__file__).with_name("page.html"))

    async def screen(_: web.Request) -> web.Response:
        return web.json_response(await desk.screen(), headers={"Cache-Control": "no-store"})

    async def choose(request: web.Request) -> web.Response:
        try:
            body = await request.json()
            desk.choose(body["number"], body["key"])
        except (ValueError, KeyError, TypeError):
            raise web.HTTPBadRequest(text="expected a screen's number and a key") from None
        return await screen(request)

    async def image(request: web.Request) -> web.Response:
        if (found := desk.images.get(request.match_info["name"])) is None:
            raise web.HTTPNotFound
        return web.Response(body=found.data, content_type=found.media_type)

    app, root = web.Application(), f"/{secrets.token_urlsafe(9)}/"
    app.add_routes([web.get(root, page), web.get(f"{root}screen", screen), web.post(f"{root}screen", choose)])
    app.add_routes([web.get(root + "images/{name}", image)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot listen on port {port} ({error}); choose another with --port") from error
        yield f"http://127.0.0.1:{runner.addresses[0][1]}{root}"
    finally:
        await runner.cleanup()
