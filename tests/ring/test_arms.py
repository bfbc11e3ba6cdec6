"""What each control arm shows a model."""

import base64
import io
import re

import av
import pytest

from tests.support.commands import metrics, rows
from tests.support.ring_data import record, scene_and_view, write_benchmark
from viewseek.replies.confidence import split_confidence
from viewseek.ring.walks import shortest_walk


@pytest.fixture
def run_arm(evaluate, endpoint, tmp_path):
    """Six views, starting at 2. The Passive pair shows 6 and 3."""

    def run(arm, script, *flags):
        pair = record(0, script, views=6, shown=[6, 3])
        data = write_benchmark(tmp_path / "data", [record(0, script, views=6, start=2), pair])
        evaluate(data, "--arm", arm, *flags)
        [row] = rows(tmp_path / "run" / ("matched-view" if arm == "matched-view" else ""), "episodes")
        return row

    return run


@pytest.mark.parametrize(
    ("arm", "script", "shown"),
    [
        ("single-view", "A", [[2]]),
        ("expanded", "VYWA", [[2], [2, 4], [2, 4, 3], [2, 4, 3, 1]]),
        ("matched-view", "AAA", [[2]]),
        ("current-view", "XXA", [[2], [3], [4]]),
        ("text-only", "A", [[]]),
        ("always-left", "XXA", [[2], [2, 3], [2, 3, 4]]),
        ("always-right", "XXA", [[2], [2, 1], [2, 1, 6]]),
        ("exhaustive", "A", [[2, 3, 4, 5, 6, 1]]),
        ("oracle-view", "A", [[6, 3]]),
        ("oracle-path", "A", [[2, 3, 4, 5, 6]]),
    ],
)
def test_the_views_of_each_request(run_arm, endpoint, arm, script, shown):
    assert run_arm(arm, script)["correct"]
    assert [call.views for call in endpoint.calls][-len(shown) :] == shown
    offers_moves = arm in ("expanded", "current-view", "always-left", "always-right")
    assert ("X. " in endpoint.calls[-1].texts[-1]) == offers_moves


def test_matched_view_gets_its_own_active_walk_in_one_message(run_arm, endpoint):
    endpoint.intercept = lambda call: None if "X. " in call.texts[-1] else "A"
    assert run_arm("matched-view", "YYXB")["views"] == [2, 1, 6, 1]
    assert (endpoint.calls[-1].views, endpoint.calls[-1].roles) == ([2, 1, 6, 1], ["system", "user"])


def test_a_random_walk_is_the_harness_s_and_follows_its_seed(run_arm, tmp_path):
    views = run_arm("random-walk", "XXXXXXXA")["views"]
    assert {(after - before) % 6 for before, after in zip(views, views[1:], strict=False)} == {1, 5}  # noqa: RUF007


def test_the_video_holds_the_passive_views_in_order(run_arm, endpoint):
    run_arm("video", "A")
    [part, _] = endpoint.calls[0].body["messages"][1]["content"]
    with av.open(
        io.BytesIO(base64.b64decode(part["video_url"]["url"].removeprefix("data:video/mp4;base64,")))
    ) as video:
        assert [scene_and_view(frame.to_image())[1] for frame in video.decode()] == [6, 6, 3, 3]


def test_a_guess_needs_no_model_and_is_fair(evaluate, endpoint, tmp_path):
    evaluate(write_benchmark(tmp_path / "data", [record(index, "A") for index in range(400)]), "--arm", "random-guess")
    assert not endpoint.calls and 0.19 < metrics(tmp_path / "run")["accuracy"] < 0.31


def test_confidence_is_read_and_set_against_accuracy(evaluate, tmp_path):
    scripts = [["X, confidence 20%", "A, confidence 90%"], ["B\nConfidence: 0.9"], ["A (60% sure)"], ["A"]]
    evaluate(write_benchmark(tmp_path / "data", [record(*own) for own in enumerate(scripts)]), "--arm", "confidence")
    assert [(row["prediction"], row["confidence"]) for row in rows(tmp_path / "run", "episodes")] == [
        ("A", 0.9),
        ("B", 0.9),
        ("A", 0.6),
        ("A", None),
    ]
    assert metrics(tmp_path / "run")["calibration"]["expected_error"] == pytest.approx((2 * 0.4 + 0.4) / 3)


@pytest.mark.parametrize(
    ("text", "stated"), [("confidence: 8/10", 0.8), ("confidence 1", 0.01), ("confidence 250", None)]
)
def test_a_confidence_s_scale(text, stated):
    assert split_confidence(text)[1] == stated


@pytest.mark.parametrize(("replies", "status"), [("XXXXA", "answered"), ("XXXXXA", "no_choice")])
def test_a_checkpoint_s_last_turn_offers_no_move_and_is_asked_three_more_times(run_arm, endpoint, replies, status):
    endpoint.intercept = lambda call: f"<think>hm</think>\\boxed{{{replies[call.turn - 1]}}}"
    row = run_arm("active", "A", "--reply-format", "boxed", "--max-turns", 2)
    assert (row["status"], row["steps"], len(endpoint.calls)) == (status, 2, 5)
    assert [bool(re.search(r"^X\. ", call.texts[-1], re.M)) for call in endpoint.calls] == [True] + [False] * 4


def test_the_shortest_walk_turns_back_when_that_is_shorter():
    assert shortest_walk(1, 8, [[2], [7]]) == (1, 2, 1, 8, 7)
    assert shortest_walk(1, 8, [[4, 8], [1]]) == (1, 8)
    assert shortest_walk(3, 4, [[3]]) == (3,)
