"""Models with a planted flaw, on generated rooms. They answer rightly when the views that they recall suffice."""

import json
import re

import pytest

from tests.support.commands import metrics
from tests.support.ring_data import record, write_benchmark
from viewseek.images.decode import decode_rgb
from viewseek.images.prepare import prepare_image
from viewseek.ring.diagnosis import ABSTENTION_OPENING
from viewseek.schemas.settings import ImagePreparation

SMALL = ("--set", "images.width=96", "--set", "images.height=54")


def flawed_model(rooms, moves, recalls_earlier_turns):
    records = json.loads((rooms / "spatial_active.json").read_text())
    places = {
        decode_rgb(prepare_image((rooms / path).read_bytes(), ImagePreparation(width=96, height=54)).data).tobytes(): (
            own["scene"],
            view,
        )
        for own in records[::10]
        for view, path in enumerate(own["image_paths"], start=1)
    }

    def reply(call):
        seen = [places[image.tobytes()] for image in call.images]
        text = re.search("Question: (.*)", call.texts[-1])[1]
        [own] = [own for own in records if (own["scene"], own["question"]) == (seen[0][0], text)]
        is_active = "X. " in call.texts[-1]
        if is_active and call.turn <= moves(own["num_views"]):
            return "X"
        views = {view for _, view in (seen[-1:] if is_active and not recalls_earlier_turns else seen)}
        knows = all(views & set(need) for need in own["evidence_needs"])
        return own["answer"] if knows else min(own["options"].keys() - {own["answer"]})

    return reply


@pytest.mark.parametrize(
    ("moves", "recalls", "error_class", "fault", "part"),
    [
        (lambda _: 0, True, "answered_at_start", "does not look", "gathering"),
        (lambda _: 1, True, "stopped_before_evidence", "looks in the wrong place", "gathering"),
        (lambda views: views - 1, False, "saw_evidence", "sees and cannot combine", "using"),
    ],
    ids=["never moves", "moves blindly", "sees everything and forgets"],
)
def test_a_planted_flaw_is_named(evaluate, cli, endpoint, rooms, tmp_path, moves, recalls, error_class, fault, part):
    endpoint.intercept = flawed_model(rooms, moves, recalls)
    assert f"mostly it {fault}" in evaluate(rooms, *SMALL).stdout
    active, passive = (metrics(tmp_path / "run" / arm) for arm in ("active", "passive"))
    errors = round(30 * (1 - active["accuracy"]))
    assert passive["accuracy"] == 1 and active["error_classes"][error_class] == errors > 5
    gap = json.loads(cli("compare", tmp_path / "run/active", tmp_path / "run/passive", "--json").stdout)["gap"]
    assert gap[part]["difference"] == gap["total"]["difference"] == pytest.approx(errors / 30)
    assert (gap["is_estimate"], gap["paired_share"]) == (False, 1)


def test_evidence_from_a_passive_pair_is_an_estimate(evaluate, tmp_path):
    scripts = ["XB", "YB", "YB", "XXXXXXXX", ["hm"]]
    active = [record(index, script) for index, script in enumerate(scripts)]
    pairs = [record(index, scripts[index], shown=[2]) | {"index": 10 - index} for index in (0, 1)]
    printed = evaluate(write_benchmark(tmp_path / "data", active + pairs) / "spatial_active.json").stdout
    expected = {"answered_at_start": 0, "saw_evidence": 1, "stopped_before_evidence": 1, "evidence_unknown": 1}
    assert metrics(tmp_path / "run")["error_classes"] == expected | {"out_of_turns": 1, "no_choice": 1}
    assert "evidence is an estimate" in printed and "known for 40%" in printed and "mostly" not in printed


def test_kinds_of_wrong_answer(evaluate, tmp_path):
    cases = {
        "undercount": ("10", "9"),
        "overcount": ("2", "3"),
        "false_positive": ("No", "Yes"),
        "left_right_flip": ("To their left", "To their right"),
        "other": ("Front left", "Back right"),
        "wrong_abstention": ("Red", f"{ABSTENTION_OPENING}."),
    }
    records = [
        record(n, "B", shown=[1]) | {"options": dict(zip("AB", own, strict=True))}
        for n, own in enumerate(cases.values())
    ]
    evaluate(write_benchmark(tmp_path / "data", records))
    assert metrics(tmp_path / "run")["error_kinds"] == dict.fromkeys(cases, 1)
    assert metrics(tmp_path / "run")["abstention"] == {
        "offered": 1,
        "chosen": 1,
        "right_answer": 0,
        "rightly_chosen": 0,
    }
