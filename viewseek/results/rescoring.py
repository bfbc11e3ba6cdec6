"""Playing a ring run's episodes again over their stored replies, under another rule."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from viewseek.results.ring_figures import ring_figures
from viewseek.results.run import Run
from viewseek.ring.arms import ARMS, Arm
from viewseek.ring.metrics import ring_metrics
from viewseek.ring.prompts import load_prompts
from viewseek.ring.stepping import SteppedEpisode
from viewseek.schemas.chat import Reply
from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import JUDGE, RingOutcome, RingQuestion, RingRules
from viewseek.schemas.settings import ReplyRule
from viewseek.schemas.tables import EpisodeRow


def rescore(run: Run, reply_rule: ReplyRule | None, penalty: float) -> dict[str, Any]:
    """An episode whose walk would have gone elsewhere has no score; `accuracy_range` allows for either."""
    identity = run.manifest.identity
    if run.manifest.family != "ring" or not run.manifest.items:
        raise InputError(f"{run.location}: only viewseek's ring runs are rescored; for 3D runs see `viewseek score`")
    rule, can_move = reply_rule or identity["reply_rule"], "avg_steps" in run.metrics
    rows: Sequence[EpisodeRow | None] = run.rows
    if reply_rule is not None:
        episodes = replayed(run, replace(rules_of(run), reply_rule=reply_rule))
        rows = [_regraded(row, own.outcome) if own and own.outcome else None for row, _, own in episodes]
    decided = [row for row in rows if row is not None]
    changes = Counter(_change(old, new) for old, new in zip(run.rows, rows, strict=True))
    correct, total = sum(row["correct"] for row in decided), len(rows)
    figures = ring_metrics(decided, can_move=can_move, penalty=penalty)
    return figures | {
        "ci95": ring_figures(decided, can_move=can_move, penalty=penalty)["ci95"],
        "arm": identity["arm"],
        "complete": run.metrics["complete"] and len(decided) == total,
        "reply_rule": rule,
        "penalty": penalty,
        "changed_answers": changes["answer"],
        "ended_earlier": changes["earlier"],
        "needs_running_again": [old["item_id"] for old, new in zip(run.rows, rows, strict=True) if new is None],
        "accuracy_range": [correct / total, (correct + total - len(decided)) / total] if total else None,
    }


def built_in_arm(run: Run) -> Arm:
    if (name := run.manifest.identity["arm"]) not in ARMS:
        raise InputError(f"{run.location}: this needs one of viewseek's own arms, and '{name}' is a plugin")
    return ARMS[name]


def rules_of(run: Run) -> RingRules:
    identity, arm = run.manifest.identity, built_in_arm(run)
    return RingRules(
        load_prompts().model_copy(update=run.manifest.prompts),
        identity["max_turns"] or 1,
        identity["reply_rule"],
        has_judge=JUDGE in identity["models"],
        reply_format=identity["reply_format"],
        forces_answer=identity["force_answer"],
        asks_confidence=arm.asks_confidence,
        seed=identity["seed"] or 0,
    )


def replayed(run: Run, rules: RingRules) -> Iterator[tuple[EpisodeRow, list[dict[str, Any]], SteppedEpisode | None]]:
    """Each row with its turns and its episode played over them; None if that makes a call that the run did not."""
    arm = built_in_arm(run)
    turns_by_item = run.turns_by_item("step", "image_labels", "reply", "finish", "reasoning")
    for row in run.rows:
        episode, turns = SteppedEpisode(arm, _question(row), rules), turns_by_item[row["item_id"]]
        for turn in turns:
            if episode.outcome is not None or (turn["step"] == "judge" and episode.turn.step != "judge"):
                continue  # the new rule has no need of it
            if (episode.turn.step, [own.label for own in episode.turn.images]) != (turn["step"], turn["image_labels"]):
                break
            episode.reply(Reply(turn["reply"], turn["finish"], turn["reasoning"]))
        yield row, turns, episode if episode.outcome else None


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
