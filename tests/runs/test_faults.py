"""An endpoint's faults never change a score."""

import socket

import pytest
from aiohttp import web

from tests.support.commands import manifest, metrics, rows
from tests.support.endpoint import DROP, HANG, error
from tests.support.ring_data import record, walks, write_benchmark


@pytest.fixture
def data(tmp_path):
    return write_benchmark(tmp_path / "data", walks(24))


def test_passing_faults_give_the_results_of_a_clean_run(evaluate, endpoint, data, tmp_path):
    assert "cache hits: prompt tokens unknown, images unknown" in evaluate(data, "--out", tmp_path / "clean").stdout
    faults = [
        lambda: error(429, headers={"Retry-After": "0"}),
        lambda: web.Response(status=502, text="<html>Bad gateway</html>", content_type="text/html"),
        lambda: web.json_response({"choices": []}),
        lambda: DROP,
        lambda: web.Response(text="<html>Maintenance</html>", content_type="text/html"),
    ]
    seen = set()

    def fail_a_third_once(call):
        is_new = (call.item, call.turn) not in seen
        seen.add((call.item, call.turn))
        return faults[len(seen) // 3 % len(faults)]() if is_new and len(seen) % 3 == 0 else None

    endpoint.intercept = fail_a_third_once
    evaluate(data)
    assert len(endpoint.calls) == 60 + 80
    assert rows(tmp_path / "run", "episodes") == rows(tmp_path / "clean", "episodes")
    assert metrics(tmp_path / "run") == metrics(tmp_path / "clean")


def test_concurrency_holds_for_the_whole_run(evaluate, endpoint, data):
    endpoint.delay_s = 0.03
    evaluate(data, "--concurrency", 5)
    assert endpoint.most_in_flight == 5


def test_retry_after_pauses_every_episode(evaluate, endpoint, data):
    endpoint.intercept = lambda call: error(429, headers={"Retry-After": "1"}) if len(endpoint.calls) == 3 else None
    evaluate(data, "--concurrency", 1)
    assert endpoint.calls[3].at - endpoint.calls[2].at >= 1


def test_a_hung_call_meets_its_deadline_and_is_tried_again(evaluate, endpoint, tmp_path):
    endpoint.intercept = lambda call: HANG if len(endpoint.calls) == 1 else None
    evaluate(write_benchmark(tmp_path / "data", [record(0, ["A"])]), config="calls: {timeout_s: 0.5}")
    assert [turn["attempts"] for turn in rows(tmp_path / "run", "turns")] == [2]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: error(429, type="insufficient_quota"), "quota"),
        (lambda: error(503), "not answering"),
        (lambda: error(429, headers={"Retry-After": "7200"}), "rate limit"),
    ],
)
def test_a_lasting_fault_stops_resumably(evaluate, endpoint, data, tmp_path, fault, cause):
    endpoint.intercept = lambda call: fault() if len(endpoint.answered) >= 25 else None
    output = evaluate(data, "--concurrency", 4, expected_exit=3)
    assert cause in output.stderr and "INCOMPLETE" in output.stdout
    partial = metrics(tmp_path / "run")
    assert not partial["complete"] and partial["status_counts"]["answered"] == partial["total_samples"] < 24
    endpoint.intercept = lambda call: None
    evaluate(data)
    assert len(endpoint.answered) == 60
    assert metrics(tmp_path / "run")["accuracy"] == 16 / 24 and not manifest(tmp_path / "run")["failed"]


def test_an_address_where_nothing_listens_stops_resumably(evaluate, data):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        assert f"no reply from {url}" in evaluate(data, "--base-url", url, expected_exit=3).stderr


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda call: error(401, f"Incorrect key: {call.key}"), "OPENAI_API_KEY"),
        (lambda call: error(404, code="model_not_found"), "no model 'scripted'"),
        (lambda call: error(400, "At most 1 image(s) may be provided in one prompt."), "--limit-mm-per-prompt"),
    ],
)
def test_a_wrong_setup_stops_at_once_and_leaks_no_key(evaluate, endpoint, data, tmp_path, monkeypatch, fault, cause):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    endpoint.intercept = fault
    message = evaluate(
        data, "--concurrency", 2, "--base-url", f"{endpoint.url}?key=also-secret", expected_exit=2
    ).stderr
    assert cause in message and len(endpoint.calls) <= 2
    written = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())
    assert b"-secret" not in written + message.encode()
    endpoint.intercept = lambda call: None
    evaluate(data, "--model", "corrected")


def test_an_endpoint_that_rejects_everything_is_a_usage_error(evaluate, endpoint, data):
    endpoint.intercept = lambda call: error(400, "This model takes no pictures")
    assert "takes no pictures" in evaluate(data, expected_exit=2).stderr


@pytest.mark.parametrize("status", [400, 500])
def test_an_item_that_always_fails_is_not_scored_and_can_be_set_aside(evaluate, endpoint, data, tmp_path, status):
    endpoint.intercept = lambda call: error(status, "cursed") if call.item == 1 else None
    message = evaluate(data, "--concurrency", 2, expected_exit=3).stderr
    assert "item 1: HTTP" in message and "--skip-failed" in message
    calls = len(endpoint.calls)
    assert "1 set aside" in evaluate(data, "--skip-failed").stdout
    result = metrics(tmp_path / "run")
    assert (result["total_samples"], result["set_aside"], result["complete"]) == (23, 1, True)
    assert len(endpoint.calls) == calls


def refusing(*names):
    def intercept(call):
        name = next((name for name in names if name in call.body), None)
        return error(400, code="unsupported_parameter", param=name) if name else None

    return intercept


def test_a_refused_default_is_changed_and_the_run_says_so(evaluate, endpoint, data, tmp_path):
    endpoint.intercept = refusing("max_tokens", "temperature")
    assert "refused temperature" in evaluate(data, "--concurrency", 1).stdout
    assert len(endpoint.calls) == 60 + 2
    assert manifest(tmp_path / "run")["settings_sent"]["explorer"] == [{"max_completion_tokens": 8192}]


def test_a_refused_setting_of_the_users_stops_the_run(evaluate, endpoint, data):
    endpoint.intercept = refusing("seed")
    assert "refuses your setting seed" in evaluate(data, config="sampling: {seed: 1}", expected_exit=2).stderr


def test_the_cap_gives_way_to_what_is_left_of_the_context(evaluate, endpoint, tmp_path):
    too_long = "This model's maximum context length is 4096 tokens. However, you requested 8292 tokens"
    endpoint.intercept = lambda call: error(400, too_long) if "max_tokens" in call.body else None
    evaluate(write_benchmark(tmp_path / "data", [record(0, ["A"])]))
    assert metrics(tmp_path / "run")["accuracy"] == 1


def test_an_image_limit_is_checked_before_the_run(evaluate, endpoint, data):
    assert "can show 8 images" in evaluate(data, config="calls: {max_images: 4}", expected_exit=2).stderr
    assert not endpoint.calls


def test_hosted_models_get_their_providers_key_and_fields(evaluate, cli, endpoint, data, tmp_path, monkeypatch):
    command = ["eval", data, "--model", "openai/gpt-x", "--limit", 1, "--out", tmp_path / "run"]
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    assert "OPENAI_API_KEY" in cli(*command, expected_exit=2).stderr
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hosted")
    cli(*command)
    [call] = endpoint.calls
    assert (call.key, call.body["model"], set(call.body)) == (
        "Bearer sk-hosted",
        "gpt-x",
        {"model", "messages", "temperature"},
    )
    assert call.body["messages"][1]["content"][0]["image_url"]["detail"] == "high"


def test_a_server_that_ignores_the_constraint_stops_the_run(evaluate, endpoint, data):
    endpoint.intercept = lambda call: "Answer: A"
    assert "ignores the constraint" in evaluate(data, "--constrain", expected_exit=2).stderr
    assert endpoint.calls[0].body["structured_outputs"] == {"choice": [*"ABCDXY"]}


def test_an_error_that_quotes_the_request_changes_no_other_calls_settings(evaluate, endpoint, data):
    endpoint.intercept = lambda call: error(400, f"bad image in {list(call.body)}") if call.item == 0 else None
    evaluate(data, "--concurrency", 1, expected_exit=3)
    assert all(call.body["temperature"] == 0 for call in endpoint.answered)
