"""Playing a ring run's episodes again over their stored replies, under another rule."""

import asyncio
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from viewseek.results.ring_figures import ring_figures
from viewseek.results.run import Run
from viewseek.ring.arms import find_arm
from viewseek.ring.metrics import ring_metrics
from viewseek.ring.prompts import load_prompts
from viewseek.schemas.chat import Brief, ImageRef, Reading, Reply
from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import JUDGE, RingOutcome, RingQuestion, RingRules
from viewseek.schemas.settings import ReplyRule
from viewseek.schemas.tables import EpisodeRow


class _NeverAskedError(Exception):
    """The episode now makes a call that the run did not."""


@dataclass
class _Replay:
    turns: list[dict[str, Any]]

    async def view(self, number: int) -> ImageRef:
        return ImageRef("", f"view {number}")

    async def video(self, numbers: Sequence[int]) -> ImageRef:
        return ImageRef("", f"video of views {', '.join(map(str, numbers))}")

    async def consult(self, role: str, brief: Brief) -> tuple[Reply, Reading]:
        while role != JUDGE and self.turns and self.turns[0]["role"] == JUDGE:
            self.turns.pop(0)  # the new rule reads this reply by itself
        asked = (brief.step, [image.label for image in brief.images])
        if not self.turns or asked != ((turn := self.turns.pop(0))["step"], turn["image_labels"]):
            raise _NeverAskedError
        return (reply := Reply(turn["reply"], turn["finish"], turn["reasoning"])), brief.read(reply)


def rescore(run: Run, reply_rule: ReplyRule | None, penalty: float) -> dict[str, Any]:
    """An episode whose walk would have gone elsewhere has no score; `accuracy_range` allows for either."""
    identity = run.manifest.identity
    if run.manifest.family != "ring" or not run.manifest.items:
        raise InputError(f"{run.location}: only viewseek's ring runs are rescored; for 3D runs see `viewseek score`")
    rule, arm = reply_rule or identity["reply_rule"], find_arm(identity["arm"])
    rows: Sequence[EpisodeRow | None] = run.rows if reply_rule is None else asyncio.run(_replayed(run, rule))
    decided = [row for row in rows if row is not None]
    changes = Counter(_change(old, new) for old, new in zip(run.rows, rows, strict=True))
    correct, total = sum(row["correct"] for row in decided), len(rows)
    figures = ring_metrics(decided, can_move=arm.can_move, penalty=penalty)
    return figures | {
        "ci95": ring_figures(decided, can_move=arm.can_move, penalty=penalty)["ci95"],
        "arm": identity["arm"],
        "complete": run.metrics["complete"] and len(decided) == total,
        "reply_rule": rule,
        "penalty": penalty,
        "changed_answers": changes["answer"],
        "ended_earlier": changes["earlier"],
        "needs_running_again": [old["item_id"] for old, new in zip(run.rows, rows, strict=True) if new is None],
        "accuracy_range": [correct / total, (correct + total - len(decided)) / total] if total else None,
    }


async def _replayed(run: Run, reply_rule: ReplyRule) -> list[EpisodeRow | None]:
    identity, arm = run.manifest.identity, find_arm(run.manifest.identity["arm"])
    rules = RingRules(
        load_prompts().model_copy(update=run.manifest.prompts),
        identity["max_turns"] or 1,
        reply_rule,
        has_judge=JUDGE in identity["models"],
        reply_format=identity["reply_format"],
        forces_answer=identity["force_answer"],
        asks_confidence=arm.asks_confidence,
        seed=identity["seed"] or 0,
    )
    turns = run.turns_by_item("role", "step", "image_labels", "reply", "finish", "reasoning")
    rows: list[EpisodeRow | None] = []
    for row in run.rows:
        try:
            rows.append(_regraded(row, await arm.episode(_question(row), rules, _Replay(turns[row["item_id"]]))))
        except _NeverAskedError:
            rows.append(None)
    return rows


def _question(row: EpisodeRow) -> RingQuestion:
    views = tuple(row["views"])
    asked = (row["item_id"], row["scene_id"], row["task"], row["question"], json.loads(row["options"]))
    return RingQuestion(*asked, (Path(),) * row["num_views"], next(iter(views), None), views)


def _regraded(row: EpisodeRow, outcome: RingOutcome) -> EpisodeRow:
    return {**row, **asdict(outcome), "correct": outcome.prediction == row["answer"]}


def _change(old: EpisodeRow, new: Mapping[str, Any] | None) -> str | None:
    if new is not None and new["steps"] < old["steps"]:
        return "earlier"
    return "answer" if new is not None and new["prediction"] != old["prediction"] else None
