"""An OpenAI-compatible endpoint on loopback that follows the script in each question and decodes its images."""

import asyncio
import base64
import io
import re
import threading
import time
from dataclasses import dataclass

from aiohttp import web
from PIL import Image

from tests.support.ring_data import scene_and_view


@dataclass
class Call:
    body: dict
    key: str
    at: float

    @property
    def texts(self):
        return [
            content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
            for content in (message["content"] for message in self.body["messages"])
        ]

    @property
    def roles(self):
        return [message["role"] for message in self.body["messages"]]

    @property
    def images(self):
        return [
            Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].partition(",")[2])))
            for message in self.body["messages"]
            if isinstance(message["content"], list)
            for part in message["content"]
            if part["type"] == "image_url"
        ]

    @property
    def views(self):
        return [scene_and_view(image)[1] for image in self.images]

    @property
    def item(self):
        return int(re.search(r"Question (\d+)", self.texts[-1])[1])

    @property
    def turn(self):
        return self.roles.count("user")

    def scripted_reply(self):
        script = re.search(r"<<(.*?)>>", self.texts[-1], re.S)[1].split("|")
        return script[min(self.turn, len(script)) - 1]


def completion(text, finish="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    usage = {"prompt_tokens": 100, "completion_tokens": 2, "total_tokens": 102}
    return web.json_response({"model": "scripted-1", "choices": [choice], "usage": usage})


def error(status, message="no", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


DROP, HANG = "drop the connection", "never reply"


class ScriptedEndpoint:
    """`intercept(call)` may return a response, a reply's text, DROP or HANG, in place of the script's."""

    def __init__(self):
        self.calls, self.answered = [], []
        self.intercept = lambda call: None
        self.delay_s = 0
        self.in_flight = self.most_in_flight = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    async def _start(self):
        app = web.Application(client_max_size=1 << 28)
        app.router.add_post("/v1/chat/completions", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _handle(self, request):
        call = Call(await request.json(), request.headers.get("Authorization", ""), time.monotonic())
        self.calls.append(call)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(self.delay_s)
            response = self.intercept(call)
            if response == HANG:
                await asyncio.sleep(300)
        finally:
            self.in_flight -= 1
        if response == DROP:
            request.transport.abort()
            return web.Response()
        if isinstance(response, web.Response):
            return response
        self.answered.append(call)
        return completion(call.scripted_reply() if response is None else response)
