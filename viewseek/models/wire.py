"""OpenAI's chat format: writing requests and reading completions."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

from viewseek.models.failures import OutageError
from viewseek.schemas.chat import (
    ChatRequest,
    EncodedImage,
    Finish,
    ImageRef,
    Message,
    OneOf,
    Reply,
    TokenLogprob,
    Usage,
)

_BROKEN_FINISHES = ("error", "abort")
_REFUSED_FINISHES = ("content_filter", "refusal", "safety", "recitation", "prohibited_content")
_CUT_OFF_FINISHES = ("length", "max_tokens", "model_length")


ImagePart = Callable[[str], dict[str, Any]]


def messages_json(request: ChatRequest, image_part: ImagePart) -> list[dict[str, Any]]:
    """`image_part` writes an image, given its name."""

    def content(message: Message) -> Any:
        if all(isinstance(part, str) for part in message.parts):
            return message.text
        return [
            image_part(part.name) if isinstance(part, ImageRef) else {"type": "text", "text": part}
            for part in message.parts
        ]

    return [{"role": message.role, "content": content(message)} for message in request.messages]


def data_url(image: EncodedImage) -> bytes:
    return b"data:%s;base64,%s" % (image.media_type.encode(), base64.b64encode(image.data))


def named_image_part(name: str) -> dict[str, Any]:
    """vLLM's way to refer to an image that the server already has, which our service shares."""
    return {"type": "image_url", "image_url": None, "uuid": name}


def output_options_json(request: ChatRequest) -> dict[str, Any]:
    """The constraint and the log-probabilities."""
    options: dict[str, Any] = {}
    if isinstance(request.constraint, OneOf):
        options["structured_outputs"] = {"choice": list(request.constraint.texts)}
    elif request.constraint is not None:
        shape = {"name": "reply", "schema": request.constraint.schema}
        options["response_format"] = {"type": "json_schema", "json_schema": shape}
    if request.top_logprobs is not None:
        options |= {"logprobs": True, "top_logprobs": request.top_logprobs}
    return options


def parse_logprobs(logprobs: Any) -> tuple[TokenLogprob, ...] | None:
    try:
        return tuple(
            TokenLogprob(
                _text(entry["token"]),
                float(entry["logprob"]),
                tuple((_text(rival["token"]), float(rival["logprob"])) for rival in entry.get("top_logprobs") or ()),
            )
            for entry in logprobs["content"]
        )
    except (KeyError, TypeError, ValueError):
        return None


def parse_completion(body: Any, settings_sent: dict[str, Any]) -> Reply:
    """Every field may be absent. A body with no generation in it is an outage, not an empty reply."""
    choices = _mapping(body).get("choices")
    if not isinstance(choices, list) or not choices:
        raise OutageError("HTTP 200 with no choices")
    choice = _mapping(choices[0])
    message = _mapping(choice.get("message"))
    reason = _text(choice.get("finish_reason"))
    refusal = _text(message.get("refusal"))
    finish: Finish = "stop"
    if refusal or reason.lower().startswith(_REFUSED_FINISHES):
        finish = "refused"
    elif reason.lower() in _CUT_OFF_FINISHES:
        finish = "cut_off"
    elif reason.lower() in _BROKEN_FINISHES or not (reason or message):
        raise OutageError(f"HTTP 200 with an unfinished choice (finish_reason {reason or None})")
    return Reply(
        text=_text(message.get("content")),
        finish=finish,
        reasoning=_text(message.get("reasoning")) or _text(message.get("reasoning_content")),
        detail=(refusal or reason) if finish == "refused" else "",
        usage=_usage(_mapping(body.get("usage"))),
        model_returned=_text(body.get("model")) or None,
        settings_sent=settings_sent,
        logprobs=parse_logprobs(choice.get("logprobs")),
        replica=_text(_mapping(body.get("viewseek")).get("replica")) or None,
    )


def _usage(usage: Mapping[str, Any]) -> Usage:
    prompt, completion, total = (_count(usage, f"{kind}_tokens") for kind in ("prompt", "completion", "total"))
    if prompt is not None and total is not None:
        completion = max(completion or 0, total - prompt)  # some servers count thinking in the total alone
    return Usage(
        prompt_tokens=prompt,
        completion_tokens=completion,
        cached_tokens=_count(_mapping(usage.get("prompt_tokens_details")), "cached_tokens"),
        reasoning_tokens=_count(_mapping(usage.get("completion_tokens_details")), "reasoning_tokens"),
        cached_images=_count(_mapping(usage.get("prompt_tokens_details")), "cached_images"),
    )


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _count(fields: Mapping[str, Any], name: str) -> int | None:
    value = fields.get(name)
    return value if type(value) is int and 0 <= value < 1 << 40 else None


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text") if isinstance(part, dict) else part) for part in content)
    # A server that cuts a character in half sends a lone surrogate, which Parquet cannot hold.
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""
