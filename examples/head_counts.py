"""A benchmark: a folder of views for each scene, with the number of people in its people.txt.

viewseek eval DATA --plugin examples/head_counts.py --benchmark head-counts
"""

from collections.abc import Iterator
from pathlib import Path

import viewseek


@viewseek.benchmark("head-counts")
def head_counts(data: Path) -> Iterator[dict]:
    for label in sorted(data.glob("*/people.txt")):
        yield {
            "index": label.parent.name,
            "scene": label.parent.name,
            "image_folder": label.parent,
            "task": "Human Counting",
            "question": "How many people are in the room?",
            "options": ["0", "1", "2", "3", "4 or more"],
            "answer": "ABCDE"[min(int(label.read_text()), 4)],
            "start_view": 1,
        }
