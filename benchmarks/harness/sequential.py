"""The usual script: one call at a time, each frame prepared anew on each turn. Prints the accuracy."""

import json
import sys
from pathlib import Path

import openai
from bare import image_url

annotations, client = Path(sys.argv[1]), openai.OpenAI(base_url=sys.argv[2], api_key="none")


def episode(item):
    messages, view = [{"role": "system", "content": "Reply with one letter."}], item["active_init_view"] - 1
    for _ in range(8):
        image = {"type": "image_url", "image_url": {"url": image_url(annotations.parent / item["image_paths"][view])}}
        messages.append(
            {"role": "user", "content": [image, {"type": "text", "text": f"{item['question']} {item['options']}"}]}
        )
        reply = client.chat.completions.create(model="m", messages=messages).choices[0].message.content
        if reply != "X":
            return reply == item["answer"]
        messages.append({"role": "assistant", "content": reply})
        view = (view + 1) % item["num_views"]
    return False


items = json.loads(annotations.read_text())
print(sum(map(episode, items)) / len(items))
