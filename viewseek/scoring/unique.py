"""ScanRefer's Unique and Multiple splits, by each of the four rules in use."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from viewseek.files.text import reading
from viewseek.scenes.label_table import LABEL_TABLE, find_label_table, read_label_rows
from viewseek.schemas.queries import QueryItem, QuerySet
from viewseek.scoring.true_objects import TrueObjects

UNIQUE_RULES = ("official", "vlm-grounder", "zsvg3d", "csvg")
_WHOLE_SPLIT_SIZES = (9_498, 9_508, 36_665)
_NAMED_CLASSES = {
    *("cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf", "picture", "counter", "desk"),
    *("curtain", "refrigerator", "shower curtain", "toilet", "sink", "bathtub"),
}
_STRUCTURE = ("wall", "floor", "ceiling")


class RuleUnavailableError(Exception):
    """The message says what the rule needs."""


def unique_splits(
    items: Sequence[QueryItem], rule: str, queries: QuerySet, whole_split: QuerySet | None, truth: TrueObjects | None
) -> list[tuple[str]]:
    if rule == "official":
        whole_split = whole_split or (queries if len(queries.items) in _WHOLE_SPLIT_SIZES else None)
        if whole_split is None:
            raise RuleUnavailableError(
                "the whole split (--whole-split FILE), since it counts the objects mentioned there"
            )
        labels = _mentioned_labels(whole_split, {item.query.scene_id for item in items}, truth)
    elif truth is None:
        raise RuleUnavailableError("--scenes, since it counts every object of a scene")
    else:
        scenes = {item.query.scene_id for item in items}
        labels = {(scene, thing.id): thing.label for scene in scenes for thing in truth.in_scene(scene).values()}
    if missing := [item for item in items if (item.query.scene_id, item.target_id) not in labels]:
        raise RuleUnavailableError(
            f"object {missing[0].target_id} of {missing[0].query.scene_id}, which it did not find"
        )
    class_of = _classifier(rule, [queries.path, *([truth.folder / LABEL_TABLE] if truth else [])])
    counted = {key: label for key, label in labels.items() if rule != "zsvg3d" or label not in _STRUCTURE}
    counts = Counter((scene, class_of(label)) for (scene, _), label in counted.items())
    own_counts = [counts[item.query.scene_id, class_of(labels[item.query.scene_id, item.target_id])] for item in items]
    return [("unique" if count == 1 else "multiple",) for count in own_counts]


def _mentioned_labels(
    split: QuerySet, scenes: set[str], truth: TrueObjects | None
) -> dict[tuple[str, int | None], str]:
    labels = {}
    for item in split.items:
        if (scene := item.query.scene_id) in scenes:
            if item.target_label is None and truth is None:
                raise RuleUnavailableError(f"--scenes, since {split.path.name} does not name its objects")
            labels[scene, item.target_id] = item.target_label or (
                truth.target(scene, item.target_id).label if truth else ""
            )
    return labels


def _classifier(rule: str, neighbours: Sequence[Path]) -> Callable[[str], str]:
    if rule == "csvg":
        return lambda label: label
    classes = _nyu40_classes(neighbours)
    if rule == "zsvg3d":
        return lambda label: classes.get(label, label)
    return lambda label: classes[label] if classes.get(label) in _NAMED_CLASSES else "others"


def _nyu40_classes(neighbours: Sequence[Path]) -> Mapping[str, str]:
    if (table := find_label_table(folder for path in neighbours for folder in path.absolute().parents[:2])) is None:
        raise RuleUnavailableError(f"ScanNet's {LABEL_TABLE} beside the data or the scans")
    with reading(table, "ScanNet's label table"):
        rows = read_label_rows(table)
        # One of the two tables in circulation misspells a class, which would move 86 queries out of Unique.
        return {row["raw_category"]: row["nyu40class"].replace("refridgerator", "refrigerator") for row in rows}
