"""OpenAI's chat format: writing requests and reading completions."""

import base64
from collections.abc import Mapping
from typing import Any

import orjson

from viewseek.models.failures import OutageError
from viewseek.schemas.chat import EncodedImage, Finish, ImageRef, Message, Reply, Usage

_BROKEN_FINISHES = ("error", "abort")
_REFUSED_FINISHES = ("content_filter", "refusal", "safety", "recitation", "prohibited_content")
_CUT_OFF_FINISHES = ("length", "max_tokens", "model_length")


def message_json(message: Message, images: Mapping[str, EncodedImage], detail: str | None) -> dict[str, Any]:
    """A message for `orjson.dumps`."""
    if all(isinstance(part, str) for part in message.parts):
        return {"role": message.role, "content": message.text}
    content = [
        _image_part(images[part.name], detail) if isinstance(part, ImageRef) else {"type": "text", "text": part}
        for part in message.parts
    ]
    return {"role": message.role, "content": content}


def _image_part(image: EncodedImage, detail: str | None) -> dict[str, Any]:
    # Base64 needs no escaping, so the encoder is spared a scan of it.
    url = orjson.Fragment(b'"data:%s;base64,%s"' % (image.media_type.encode(), base64.b64encode(image.data)))
    return {"type": "image_url", "image_url": {"url": url} | ({"detail": detail} if detail else {})}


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
