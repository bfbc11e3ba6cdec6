"""Sorting an endpoint's error responses by what should happen next."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from viewseek.models.failures import (
    CallError,
    ModelLoadingError,
    OutageError,
    QuotaError,
    RateLimitError,
    RejectedError,
    SetupError,
)

LOADING_CODE, IMAGE_MISS_CODE = "model_loading", "image_cache_miss"
_QUOTA_CODES = {
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "api_key_spend_limit_exceeded",
    "enforced_spend_limit_reached",
}
_FILTER_CODES = {"content_policy_violation", "invalid_prompt", "content_filter"}
_KEY_CODES = {"invalid_api_key", "API_KEY_INVALID"}
_CODE_FIELDS = {"code", "type", "status", "reason", "error_code", "quotaId"}
# These faults come with no code of their own, so only their wording tells them apart.
_OVERFLOW_WORDS = re.compile(
    r"maximum (?:context|model) length|context (?:length|window|size)"
    r"|greater than max_model_len|prompt is too long|input token count",
    re.I,
)
_QUOTA_WORDS = re.compile(r"credit balance is too low|specified (?:\w+ )?API usage limits", re.I)
_KEY_WORDS = re.compile(r"API key (?:not valid|expired)|pass a valid API key", re.I)
_LOADING_WORDS = re.compile(r"loading model|model .{0,80}is (?:currently |still )?loading", re.I)
_SCHEMA_WORDS = re.compile(r"response_format|schema|structured output|grammar|guided", re.I)
_IMAGE_LIMIT_WORDS = re.compile(r"At most \d+ image", re.I)


@dataclass(frozen=True)
class ErrorResponse:
    status: int
    message: str
    codes: frozenset[str]
    param: str | None
    retry_after_s: float | None

    @property
    def is_bad_request(self) -> bool:
        return self.status in (400, 422)

    @property
    def is_content_filter(self) -> bool:
        return self.status in (400, 403) and bool(self.codes & _FILTER_CODES)

    @property
    def is_context_overflow(self) -> bool:
        return self.is_bad_request and (
            "context_length_exceeded" in self.codes or bool(_OVERFLOW_WORDS.search(self.message))
        )

    @property
    def is_image_miss(self) -> bool:
        return IMAGE_MISS_CODE in self.codes or "Cache miss for image" in self.message

    @property
    def is_schema_refusal(self) -> bool:
        return self.is_bad_request and bool(_SCHEMA_WORDS.search(f"{self.param} {self.message}"))

    def names_setting(self, name: str) -> bool:
        if self.param:
            return self.is_bad_request and self.param == name
        return self.is_bad_request and bool(re.search(rf"\b{re.escape(name)}\b", self.message))


def parse_error(status: int, headers: Mapping[str, str], text: str) -> ErrorResponse:
    """Accepts OpenAI's body, Gemini's array of them, old vLLM's bare one, and HTML."""
    try:
        fields = _string_fields(json.loads(text))
    except (ValueError, RecursionError):
        fields = [("message", re.sub(r"<[^<>]*>", " ", text[:4000]))]
    first = dict(reversed(fields))
    message = first.get("message") or first.get("error") or first.get("detail") or text
    return ErrorResponse(
        status=status,
        message=" ".join(message.split())[:500],
        codes=frozenset(value for name, value in fields if name in _CODE_FIELDS),
        param=first.get("param"),
        retry_after_s=_retry_after_s(headers, first.get("retryDelay")),
    )


def as_call_error(error: ErrorResponse, model_name: str, key_variable: str) -> CallError:
    said = f"HTTP {error.status}: {error.message}"
    is_daily_quota = any("PerDay" in code for code in error.codes)
    if error.status == 402 or error.codes & _QUOTA_CODES or is_daily_quota or _QUOTA_WORDS.search(error.message):
        return QuotaError(f"the quota for {model_name} is used up ({said})")
    if error.status == 429:
        return RateLimitError(said, error.retry_after_s)
    if error.status in (401, 403) or error.codes & _KEY_CODES or _KEY_WORDS.search(error.message):
        return SetupError(f"the endpoint refused the API key; check {key_variable} ({said})")
    if error.status in (404, 405) or "model_not_found" in error.codes:
        return SetupError(f"the endpoint has no model '{model_name}'; check the name and the URL ({said})")
    if error.status == 503 and (LOADING_CODE in error.codes or _LOADING_WORDS.search(error.message)):
        return ModelLoadingError(said, max(1.0, min(error.retry_after_s or 2.0, 30.0)))
    if error.status in (408, 409) or error.status >= 500:
        return OutageError(said, error.retry_after_s)
    if _IMAGE_LIMIT_WORDS.search(error.message):
        return SetupError(
            f"the server takes fewer images than an episode shows; raise its limit "
            f"(vLLM: --limit-mm-per-prompt; viewseek: max_images) or lower --max-turns ({said})"
        )
    return RejectedError(said)


def _string_fields(node: Any) -> list[tuple[str, str]]:
    if isinstance(node, list):
        return [field for child in node for field in _string_fields(child)]
    if not isinstance(node, dict):
        return []
    own = [(name, value) for name, value in node.items() if isinstance(value, str)]
    return own + _string_fields(list(node.values()))


def _retry_after_s(headers: Mapping[str, str], body_delay: str | None) -> float | None:
    header = headers.get("retry-after", "")
    for text, unit_s in ((headers.get("retry-after-ms"), 0.001), (header, 1), (body_delay, 1)):
        try:
            seconds = float((text or "").removesuffix("s")) * unit_s
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    try:
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return None
