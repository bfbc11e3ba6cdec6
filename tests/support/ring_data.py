"""Tiny ring benchmarks whose frames say, in their colour, which scene and view they are."""

import json

from PIL import Image

OPTIONS = {"A": "one", "B": "two", "C": "three", "D": "four"}


def view_colour(scene, view):
    return (20 + 20 * (scene % 12), 20 + 20 * view, 128)


def scene_and_view(image):
    red, green, _ = image.convert("RGB").getpixel((image.width // 2, image.height // 2))
    return round((red - 20) / 20), round((green - 20) / 20)


def record(index, script, *, scene=0, views=4, start=1, shown=None, answer="A", task="Human Counting"):
    """`script` is what the scripted endpoint replies, turn by turn."""
    setting = {"type": "passive", "passive_views": shown} if shown else {"type": "active", "active_init_view": start}
    return {
        "index": index,
        "dataset": "toy",
        "scene": f"room/{scene}",
        "question_name": task,
        "question": f"Question {index} <<{'|'.join(script)}>>",
        "options": dict(OPTIONS),
        "answer": answer,
        "num_views": views,
        "image_paths": [f"images/{scene}/view_{view}.jpg" for view in range(1, views + 1)],
        **setting,
    }


def write_benchmark(folder, records, size=(64, 36)):
    folder.mkdir(parents=True, exist_ok=True)
    for entry in records:
        for view, name in enumerate(entry["image_paths"], start=1):
            if not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                Image.new("RGB", size, view_colour(int(name.split("/")[1]), view)).save(folder / name)
    for setting in ("active", "passive"):
        if own := [entry for entry in records if entry["type"] == setting]:
            (folder / f"spatial_{setting}.json").write_text(json.dumps(own))
    return folder


def walks(count, scenes=6):
    """Episodes of 1 to 4 turns; every third answer is wrong."""
    return [
        record(index, [*"XYX"[: index % 4], "B" if index % 3 == 0 else "A"], scene=index % scenes)
        for index in range(count)
    ]
