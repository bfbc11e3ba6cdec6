"""Replies that other harnesses have misread, from the wire to the results."""

from aiohttp import web

from tests.support.commands import metrics, rows
from tests.support.endpoint import completion
from tests.support.ring_data import record, write_benchmark

CASES = [
    ({"content": "ANSWER: $C$"}, "stop", "answered", "C"),
    ({"content": "ANSWER: **C**"}, "stop", "answered", "C"),
    ({"content": "Answer: Difficult to say"}, "stop", "no_choice", None),
    ({"content": "The answer is B. " + "Unlike A and C, it is near. " * 30}, "stop", "answered", "B"),
    ({"content": "There is a lamp in front of camera B and little else to see. " * 20}, "stop", "no_choice", None),
    ({"content": "<think>Answer: A</think>Answer: D"}, "stop", "answered", "D"),
    ({"content": "<think>probably B, although"}, "length", "cut_off", None),
    ({"content": "Answer: A\nI take that back.\nAnswer: C"}, "stop", "answered", "C"),
    ({"content": "Answer: D, not B"}, "stop", "answered", "D"),
    ({"content": "<|begin_of_box|>B<|end_of_box|>"}, "stop", "answered", "B"),
    ({"content": '{"action":' + " " * 2000}, "length", "cut_off", None),
    ({"content": None, "reasoning": "B"}, "stop", "no_choice", None),
    ({"content": "could be A</think>C"}, "stop", "answered", "C"),
    ({"content": ""}, "length", "cut_off", None),
]


def test_each_is_read_as_what_it_is(evaluate, endpoint, tmp_path):
    def reply(call):
        message, finish, *_ = CASES[call.item]
        usage = {"prompt_tokens": 9, "completion_tokens": 1, "prompt_tokens_details": None}
        return web.json_response({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})

    endpoint.intercept = reply
    printed = evaluate(write_benchmark(tmp_path / "data", [record(index, "") for index in range(len(CASES))])).stdout
    read = {int(row["item_id"]): (row["status"], row["prediction"]) for row in rows(tmp_path / "run", "episodes")}
    assert read == {index: case[2:] for index, case in enumerate(CASES)} and len(endpoint.calls) == len(CASES)
    assert "reasoning parser may not fit" in printed and "cache hits: prompt tokens unknown" in printed


def test_unread_replies_and_the_absent_judge_are_stated(evaluate, endpoint, tmp_path):
    endpoint.intercept = lambda call: completion("hmm")
    printed = evaluate(write_benchmark(tmp_path / "data", [record(index, "") for index in range(10)])).stdout
    note = "no judge is set: 10 unparsed replies"
    assert note in printed and note in (tmp_path / "run/report.html").read_text()
    assert metrics(tmp_path / "run")["accuracy"] == 0
