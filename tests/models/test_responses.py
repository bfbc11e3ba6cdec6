import json
import time
from email.utils import formatdate

import pytest

from viewseek.models import failures
from viewseek.models.error_bodies import as_call_error, parse_error
from viewseek.models.wire import parse_completion
from viewseek.schemas.chat import Usage


def gemini_quota(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "7s"}]
    return [{"error": {"code": 429, "message": "Quota exceeded, check billing", "details": details}}]


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, {"error": {"message": "Slow down", "code": "rate_limit_exceeded"}}, failures.RateLimitError),
        (429, {"error": {"code": "project_spend_limit_exceeded"}}, failures.QuotaError),
        (429, gemini_quota("GenerateRequestsPerMinutePerProject"), failures.RateLimitError),
        (429, gemini_quota("GenerateRequestsPerDayPerProject"), failures.QuotaError),
        (429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}, failures.QuotaError),
        (400, {"error": {"message": "You have reached your specified API usage limits."}}, failures.QuotaError),
        (402, {}, failures.QuotaError),
        (529, {}, failures.OutageError),
        (400, [{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}], failures.SetupError),
        (404, {"object": "error", "message": "The model `x` does not exist."}, failures.SetupError),
        (413, {}, failures.RejectedError),
    ],
)
def test_errors_are_sorted_by_code(status, body, kind):
    assert type(as_call_error(parse_error(status, {}, json.dumps(body)), "m", "KEY")) is kind


def test_retry_timing():
    def delay_s(headers, body=""):
        return parse_error(429, headers, body).retry_after_s

    assert delay_s({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert delay_s({"retry-after": "9"}) == 9
    assert delay_s({"retry-after": formatdate(time.time() + 100, usegmt=True)}) == pytest.approx(100, abs=10)
    assert delay_s({}, json.dumps(gemini_quota("PerMinute"))) == 7
    assert delay_s({"retry-after": "soon"}) is delay_s({"retry-after": "inf"}) is None


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"finish_reason": "content_filter: PROHIBITED_CONTENT"}, ("", "refused", "")),
        ({"message": {"content": None, "refusal": "No."}, "finish_reason": "stop"}, ("", "refused", "")),
        ({"message": {"content": ""}, "finish_reason": "length"}, ("", "cut_off", "")),
        ({"message": {"content": [{"type": "text", "text": "B"}]}}, ("B", "stop", "")),
        ({"message": {"content": None, "reasoning_content": "B"}, "finish_reason": "stop"}, ("", "stop", "B")),
        ({"message": {"content": "B\ud83d"}}, ("B?", "stop", "")),
    ],
)
def test_every_reply_field_is_optional(choice, expected):
    reply = parse_completion({"choices": [choice]}, {})
    assert (reply.text, reply.finish, reply.reasoning, reply.usage) == (*expected, Usage())


@pytest.mark.parametrize(
    "body", [None, {}, {"choices": [{}]}, {"choices": [{"message": {}, "finish_reason": "abort"}]}]
)
def test_a_body_without_a_generation_is_an_outage(body):
    with pytest.raises(failures.OutageError):
        parse_completion(body, {})


def test_thinking_that_only_the_total_shows_is_counted():
    usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 50, "prompt_tokens_details": None}
    assert parse_completion({"choices": [{"message": {"content": "A"}}], "usage": usage}, {}).usage == Usage(10, 40)
