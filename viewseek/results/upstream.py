"""SATE-Bench's own results: writing its predictions.csv, and reading its result folders."""

import logging
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa

from viewseek.files.rows import Row, read_rows
from viewseek.files.text import read_json, reading
from viewseek.files.values import identifier, whole_number
from viewseek.results.rescoring import built_in_arm
from viewseek.results.ring_figures import ring_figures
from viewseek.results.run import Run
from viewseek.results.tables import csv_text
from viewseek.ring.evidence import read_with_evidence
from viewseek.ring.metrics import grade
from viewseek.ring.walks import LEFT, OFFSET_BY_MOVE, RIGHT
from viewseek.schemas.chat import Status
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import Manifest
from viewseek.schemas.ring import EXPLORER, JUDGE, RingItem, RingOutcome, RingQuestion
from viewseek.schemas.tables import EPISODES_BY_FAMILY, TURNS, RingRow

PREDICTIONS = "predictions.csv"
_log = logging.getLogger(__name__)
_COLUMNS = "index question_type question_name turn view raw_output thought_process action pred_answer gt_answer correct"
_OF_A_WALK = ("turn", "view", "action")


def predictions_csv(run: Run) -> str:
    """A row for each turn. What a judge read, or a reply to being asked again, goes into its turn's row."""
    can_move = built_in_arm(run).can_move
    turns_by_item, records = run.turns_by_item("role", "step", "reply", "reasoning", "action"), []
    for row in run.rows:
        own: list[dict[str, Any]] = []
        for call in turns_by_item[row["item_id"]]:
            own += [{}] * (call["step"] == "choose")
            said = {} if call["role"] == JUDGE else {"raw_output": call["reply"], "thought_process": call["reasoning"]}
            own[-1] = own[-1] | said | {"action": call["action"]}
        own = own or [{}]
        own[-1] |= {"pred_answer": row["prediction"], "correct": int(row["correct"])}
        question = {"index": row["item_id"], "question_name": row["task"], "gt_answer": row["answer"]}
        question["question_type"] = run.manifest.identity["questions"]
        for number, turn in enumerate(own, start=1):
            records.append(question | turn | {"turn": number, "view": row["views"][number - 1] if can_move else None})
    return csv_text([name for name in _COLUMNS.split() if can_move or name not in _OF_A_WALK], records)


def read_upstream(folder: Path) -> Run:
    """Scenes and questions come from the annotation file that its metrics.json names, if that is still there."""
    path, info = folder / PREDICTIONS, {}
    if (folder / "metrics.json").exists():
        with reading(folder / "metrics.json", "SATE-Bench's metrics"):
            info = dict(read_json(folder / "metrics.json"))
    items, by_item = _annotations(folder, info), defaultdict(list)
    with reading(path, "SATE-Bench's predictions"):
        for record in read_rows(path):
            by_item[identifier(record["index"])].append({name: cell or "" for name, cell in record.items()})
        can_move = "turn" in next(iter(by_item.values()))[0]
        if not all(_is_about(own[-1], items.get(key)) for key, own in by_item.items()):
            items = {}
        rows = [_episode(key, own, items.get(key), can_move) for key, own in by_item.items()]
        turns = [_turn(key, number, record) for key, own in by_item.items() for number, record in enumerate(own, 1)]
    arm = "active" if can_move else "passive"
    name = str(info.get("lora_path") or info.get("model") or folder.absolute().name)
    identity = {
        "arm": arm,
        "questions": arm,
        "reply_rule": "upstream",
        "models": {EXPLORER: {"name": name, "sampling": {}}},
    }
    manifest = Manifest(
        family="ring", identity=identity, prompts={}, selected=list(by_item), varied={"label": "(upstream)"}
    )
    statuses = Counter(row["status"] for row in rows)
    metrics = {
        "arm": arm,
        "model": name,
        "complete": not items or len(rows) >= len(items),
        **ring_figures(rows, can_move=can_move),
    }
    metrics["status_counts"] = {status: statuses[status] for status in get_args(Status)}
    if not items:
        _log.warning("%s: its annotation file was not found, so it has no intervals and pairs with no run", folder)
    return Run(
        str(folder),
        manifest,
        metrics,
        pa.Table.from_pylist(rows, EPISODES_BY_FAMILY["ring"]),
        pa.Table.from_pylist(turns, TURNS),
    )


def _annotations(folder: Path, info: dict[str, Any]) -> dict[str, RingItem]:
    for base in folder.absolute().parents if info.get("annotations") else ():
        if (path := base / str(info["annotations"])).is_file():
            try:
                return {
                    item.question.item_id: item for file in read_with_evidence(path, [str(base)]) for item in file.items
                }
            except InputError:
                break
    return {}


def _is_about(record: Row, item: RingItem | None) -> bool:
    return item is not None and (item.question.task, item.answer) == (record["question_name"], record["gt_answer"])


def _episode(item_id: str, records: list[Row], item: RingItem | None, can_move: bool) -> RingRow:
    last = records[-1]
    views = tuple(whole_number(record["view"]) for record in records) if can_move else ()
    if item is None:
        question = RingQuestion(item_id, "", last["question_name"], "", {}, (Path(),) * max(views, default=0))
        item = RingItem(question, "active", last["gt_answer"])
    prediction = (
        last["pred_answer"] if len(last["pred_answer"]) == 1 and last["pred_answer"] not in OFFSET_BY_MOVE else None
    )
    moves = sum(record.get("action") in (LEFT, RIGHT) for record in records)
    status: Status = "answered" if prediction else "out_of_turns" if moves == len(records) else "no_choice"
    row = grade(item, RingOutcome(status, prediction, len(records), views or item.question.passive_views, moves))
    if row["correct"] != (whole_number(last["correct"] or 0) == 1):
        raise ValueError(f"the `correct` of index {item_id} contradicts its answer")
    return row


def _turn(item_id: str, number: int, record: Row) -> dict[str, Any]:
    said = {"reply": record["raw_output"], "reasoning": record["thought_process"], "prompt": "", "rule": "upstream"}
    action = record.get("action", record["pred_answer"]) or None
    return {"item_id": item_id, "call": number, "role": EXPLORER, "step": "choose", "action": action, **said}
