"""How long a SATE-sized benchmark takes to generate, and what its text alone gives away."""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

SCENES = 316


def text_only_accuracy(known, unknown):
    """Picks the option that was right most often in other scenes, by its letter, its words and its question."""

    def features(record, letter):
        text = record["options"][letter]
        return [letter, text, (record["question"], text)]

    offered, right = Counter(), Counter()
    for record in known:
        for letter in record["options"]:
            offered.update(features(record, letter))
            right.update(features(record, letter) if letter == record["answer"] else [])

    def promise(record, letter):
        return sum((right[key] + 4 / len(record["options"])) / (offered[key] + 4) for key in features(record, letter))

    guesses = [max(record["options"], key=lambda letter: promise(record, letter)) for record in unknown]
    return sum(guess == record["answer"] for guess, record in zip(guesses, unknown, strict=True)) / len(unknown)


with tempfile.TemporaryDirectory() as folder:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "viewseek", "generate", folder, "--scenes", str(SCENES)], check=True)
    size_gb = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e9
    print(f"{(time.perf_counter() - started) / 60:.1f} minutes (target 15), {size_gb:.2f} GB")
    records_by_task = defaultdict(list)
    for record in json.loads(Path(folder, "spatial_active.json").read_text()):
        records_by_task[record["question_name"]].append(record)

guessed, chance = [], []
for task, records in records_by_task.items():
    halves = records[::2], records[1::2]
    guessed.append((text_only_accuracy(*halves) + text_only_accuracy(*halves[::-1])) / 2)
    chance.append(1 / len(records[0]["options"]))
    print(f"{task}: text alone {guessed[-1]:.1%}, chance {chance[-1]:.0%}")
print(f"all tasks: text alone {sum(guessed) / len(guessed):.1%}, chance {sum(chance) / len(chance):.1%}")
