"""The same episodes in Inspect AI, with each frame prepared once. Prints the accuracy."""

import asyncio
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import inspect_ai
from bare import image_url
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ContentImage, ContentText
from inspect_ai.scorer import match
from inspect_ai.solver import solver

annotations, base_url, concurrency = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
pool, prepared = ThreadPoolExecutor(os.cpu_count()), {}


@solver
def explore():
    async def solve(state, generate):
        item, view = state.metadata, state.metadata["active_init_view"] - 1
        state.messages = [ChatMessageSystem(content="Reply with one letter.")]
        for _ in range(8):
            path = annotations.parent / item["image_paths"][view]
            if path not in prepared:
                prepared[path] = asyncio.wrap_future(pool.submit(image_url, path))
            text = ContentText(text=f"{item['question']} {item['options']}")
            state.messages.append(ChatMessageUser(content=[ContentImage(image=await prepared[path]), text]))
            state = await generate(state)
            if state.output.completion != "X":
                break
            view = (view + 1) % item["num_views"]
        return state

    return solve


samples = [
    Sample(item["question"], target=item["answer"], metadata=item) for item in json.loads(annotations.read_text())
]
with tempfile.TemporaryDirectory() as logs:
    [log] = inspect_ai.eval(
        inspect_ai.Task(samples, solver=explore(), scorer=match("exact")),
        model="openai-api/local/m",
        model_base_url=base_url,
        model_args={"api_key": "none"},
        max_connections=concurrency,
        log_images=False,  # viewseek stores none either
        log_dir=logs,
        display="none",
    )
    print(log.results.scores[0].metrics["accuracy"].value)
