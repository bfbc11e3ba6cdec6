"""The floor: the same episodes with no checks, records, retries or Ray. Prints the accuracy."""

import asyncio
import base64
import ctypes
import functools
import io
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import orjson
from cykooz_resizer import FilterType, ResizeAlg, ResizeOptions, Resizer
from PIL import Image

# Memory is reused as in viewseek's workers, so that a frame costs every peer the same.
Image.core.set_blocks_max(8)
if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
    mallopt(-3, 32 << 20)
    mallopt(-1, 128 << 20)
resizer_of_thread = functools.cache(lambda thread: Resizer())


def image_url(path):
    small, buffer = Image.new("RGB", (1280, 720), None), io.BytesIO()
    lanczos = ResizeOptions(resize_alg=ResizeAlg.convolution(FilterType.lanczos3), use_alpha=False)
    with Image.open(path) as frame:
        frame.load()
        resizer_of_thread(threading.get_ident()).resize_pil(frame, small, lanczos)
    small.save(buffer, "JPEG", quality=75)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def image_part(path):
    return orjson.Fragment(orjson.dumps({"type": "image_url", "image_url": {"url": image_url(path)}}))


async def main(annotations, base_url, concurrency):
    items = json.loads(annotations.read_text())
    pool, slots, prepared = ThreadPoolExecutor(os.cpu_count()), asyncio.Semaphore(concurrency), {}

    async def episode(session, item):
        async with slots:
            messages, view = [{"role": "system", "content": "Reply with one letter."}], item["active_init_view"] - 1
            for _ in range(8):
                path = annotations.parent / item["image_paths"][view]
                if path not in prepared:
                    prepared[path] = asyncio.wrap_future(pool.submit(image_part, path))
                text = {"type": "text", "text": f"{item['question']} {item['options']}"}
                messages.append({"role": "user", "content": [await prepared[path], text]})
                body = orjson.dumps({"model": "m", "messages": messages})
                async with session.post(f"{base_url}/chat/completions", data=io.BytesIO(body)) as response:
                    reply = (await response.json())["choices"][0]["message"]["content"]
                if reply != "X":
                    return reply == item["answer"]
                messages.append({"role": "assistant", "content": reply})
                view = (view + 1) % item["num_views"]
            return False

    async with aiohttp.ClientSession() as session:
        print(sum(await asyncio.gather(*(episode(session, item) for item in items))) / len(items))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
