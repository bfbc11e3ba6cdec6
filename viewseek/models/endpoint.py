"""One attempt at a call to an OpenAI-compatible endpoint."""

import asyncio
import functools
import json
import os
import ssl
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi
import orjson
from cachetools import LRUCache

from viewseek.models.error_bodies import ErrorResponse, as_call_error, parse_error
from viewseek.models.failures import DeadlineError, NeverReachedError, OutageError, RejectedError, SetupError
from viewseek.models.providers import PROVIDERS, SELF_HOSTED
from viewseek.models.secrets import public_url, redact
from viewseek.models.wire import data_url, messages_json, named_image_part, output_options_json, parse_completion
from viewseek.replies.reasoning import split_reasoning
from viewseek.schemas.chat import ChatRequest, EncodedImage, OneOf, Reply
from viewseek.schemas.limits import MAX_RESPONSE_BYTES
from viewseek.schemas.models import EndpointModel

_OTHER_CAP_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_SCHEMA_FIELD = "response_format"


class EndpointClient:
    def __init__(self, model: EndpointModel, timeout_s: float) -> None:
        self._model = model
        self._provider = PROVIDERS[model.provider]
        self._timeout_s = timeout_s
        self._refused_fields: set[str] = set()
        self._has_been_reached = False
        self._names_on_server: LRUCache[str, bool] = LRUCache(10_000)
        url = urlsplit(model.base_url)
        self._url = url._replace(path=f"{url.path}/chat/completions").geturl()
        self._headers = _headers(model)
        self._proxy = None if proxy_bypass(url.hostname or "") else getproxies().get(url.scheme)
        # Not OpenAI's own client, which costs four times the CPU a call and a second to import.
        tls = _tls_context() if url.scheme == "https" else True
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls), timeout=aiohttp.ClientTimeout(sock_connect=10)
        )

    async def close(self) -> None:
        await self._session.close()

    async def complete(self, request: ChatRequest, images: Mapping[str, EncodedImage]) -> Reply:
        """A refused setting is changed and sent again at once; it is never sent again unchanged."""
        wanted = request.sampling.model_dump(mode="json", exclude_none=True)
        names = {image.name for image in request.images}
        known = {name for name in names if name in self._names_on_server}
        refused = set(self._refused_fields)
        while True:
            settings = self._as_accepted(wanted, refused)
            messages = messages_json(request, functools.partial(self._image_part, images, known))
            options = {name: value for name, value in output_options_json(request).items() if name not in refused}
            body = {"model": self._model.name, "messages": messages, **settings, **options}
            answer = await self._post(body, request.session)
            if not isinstance(answer, ErrorResponse):
                # Only now are they known to be the cause: some errors merely quote the whole request.
                self._refused_fields |= refused
                reply = self._checked(parse_completion(answer, settings | _schema_note(options)), request)
                # Only our own service is sent names: it alone checks that a name is its image's hash.
                self._names_on_server.update(dict.fromkeys(names if reply.replica else (), True))
                return reply
            if answer.is_image_miss and known:
                known = set()
                continue
            if answer.is_content_filter:
                return Reply("", "refused", detail=answer.message, settings_sent=settings)
            if answer.is_context_overflow:
                # Without a cap the server allows what is left of its context, which is the clamp we want.
                if wanted.pop("max_tokens", None) is None:
                    return Reply("", "context_overflow", detail=answer.message, settings_sent=settings)
            elif field := self._refused_field(answer, settings):
                refused.add(field)
                self._refused_fields.update([field] if answer.param else [])
            elif _SCHEMA_FIELD in options and answer.is_schema_refusal:
                refused.add(_SCHEMA_FIELD)  # the reply is read leniently in any case
            else:
                raise as_call_error(answer, self._model.name, self._provider.key_variables[0])

    def _image_part(self, images: Mapping[str, EncodedImage], known: set[str], name: str) -> dict[str, Any]:
        if name in known:
            return named_image_part(name)
        url = orjson.Fragment(b'"%s"' % data_url(images[name]))  # base64 needs no escaping, so spare it the scan
        if images[name].is_video:
            return {"type": self._provider.video_part, str(self._provider.video_part): {"url": url}}
        detail = self._provider.image_detail
        return {"type": "image_url", "image_url": {"url": url} | ({"detail": detail} if detail else {})}

    def _checked(self, reply: Reply, request: ChatRequest) -> Reply:
        """Many servers ignore a field that they do not know."""
        choices = request.constraint.texts if isinstance(request.constraint, OneOf) else None
        if choices and reply.finish == "stop" and split_reasoning(reply.text)[1] not in choices:
            raise SetupError(f"{self._model.name} ignores the constraint on its replies; run without --constrain")
        return reply

    def _as_accepted(self, wanted: Mapping[str, Any], refused: set[str]) -> dict[str, Any]:
        cap_field = self._provider.cap_field
        if cap_field in refused:
            cap_field = _OTHER_CAP_FIELD[cap_field]
        named = {cap_field if name == "max_tokens" else name: value for name, value in wanted.items()}
        return {name: value for name, value in named.items() if name not in refused}

    def _refused_field(self, error: ErrorResponse, settings: Mapping[str, Any]) -> str | None:
        field = next((name for name in settings if error.names_setting(name)), None)
        if field is None:
            return None
        setting = "max_tokens" if field in _OTHER_CAP_FIELD else field
        has_other_name = field == self._provider.cap_field
        if setting in self._model.required_settings and not has_other_name:
            raise SetupError(f"{self._model.name} refuses your setting {setting} ({error.message})")
        return field

    async def _post(self, body: dict[str, Any], session: str) -> Any:
        headers = self._headers
        if session and self._model.provider == SELF_HOSTED:
            headers = headers | {"x-session-id": session}  # Ray Serve's name for it
        where, data = public_url(self._model.base_url), orjson.dumps(body)
        try:
            async with (
                asyncio.timeout(self._timeout_s),
                self._session.post(self._url, data=data, headers=headers, proxy=self._proxy) as response,
            ):
                text = await _text_of(response)
        except aiohttp.ClientError as error:
            is_refused = isinstance(error, aiohttp.ClientConnectorError) and not self._has_been_reached
            cause = self._redacted(str(error) or type(error).__name__)
            raise (NeverReachedError if is_refused else OutageError)(f"no reply from {where}: {cause}") from None
        except TimeoutError:
            raise DeadlineError(f"no reply from {where} within {self._timeout_s:g} s") from None
        self._has_been_reached = True
        if response.status >= 300:
            return parse_error(response.status, response.headers, self._redacted(text))
        return self._parse_success(text)

    def _parse_success(self, text: str) -> Any:
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            raise OutageError(f"HTTP 200 that is not JSON: {self._redacted(text)[:80]!r}") from None
        error = body.get("error") if isinstance(body, dict) and not body.get("choices") else None
        if isinstance(error, dict):  # gateways pass a provider's error on inside a 200
            status = error["code"] if type(error.get("code")) is int else 502
            return parse_error(status, {}, self._redacted(text))
        return body

    def _redacted(self, text: str) -> str:
        return redact(text, self._model)


async def _text_of(response: aiohttp.ClientResponse) -> str:
    body = bytearray()
    async for piece in response.content.iter_any():
        body += piece
        if len(body) > MAX_RESPONSE_BYTES:
            raise RejectedError(f"its response is longer than the limit of {MAX_RESPONSE_BYTES >> 20} MiB")
    return body.decode(errors="replace")


def _schema_note(options: Mapping[str, Any]) -> dict[str, str]:
    return {_SCHEMA_FIELD: "json_schema"} if _SCHEMA_FIELD in options else {}


def _headers(model: EndpointModel) -> dict[str, str]:
    has_password = "@" in urlsplit(model.base_url).netloc  # aiohttp makes that the header
    headers = {} if has_password else {"Authorization": f"Bearer {model.api_key.get_secret_value() or 'none'}"}
    if model.provider == "openai":
        billed = {
            "OpenAI-Organization": os.environ.get("OPENAI_ORG_ID"),
            "OpenAI-Project": os.environ.get("OPENAI_PROJECT_ID"),
        }
        headers |= {name: value for name, value in billed.items() if value}
    return headers | {"Content-Type": "application/json"}


def _tls_context() -> ssl.SSLContext:
    """The system's certificates and certifi's, since Python on macOS often has none of its own."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context
