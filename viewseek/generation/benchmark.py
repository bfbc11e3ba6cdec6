"""Writing generated scenes as a benchmark in SATE-Bench's layout."""

import json
from collections.abc import Iterable
from pathlib import Path

from viewseek.generation.scene import GeneratedScene, Record


def write_benchmark(folder: Path, scenes: Iterable[GeneratedScene]) -> int:
    """Return the number of questions in each setting."""
    records: dict[str, list[Record]] = {"active": [], "passive": []}
    for scene in scenes:
        for name, data in scene.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        records["active"] += scene.active
        records["passive"] += scene.passive
    for setting, own in records.items():
        lines = [json.dumps({"index": index} | record) for index, record in enumerate(own)]
        (folder / f"spatial_{setting}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    return len(records["active"])
