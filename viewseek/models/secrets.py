"""Keeping keys out of files and logs."""

from urllib.parse import parse_qsl, urlsplit

from viewseek.schemas.models import EndpointModel

# Shorter values are placeholders such as "EMPTY", and replacing them would garble messages.
_MIN_SECRET_CHARS = 6


def public_url(url: str) -> str:
    """The address without its password and query, where keys are sometimes put."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def redact(text: str, model: EndpointModel) -> str:
    """Some servers quote the key that they refuse."""
    url = urlsplit(model.base_url)
    secrets = [model.api_key.get_secret_value(), url.password or "", *dict(parse_qsl(url.query)).values()]
    for secret in secrets:
        if len(secret) >= _MIN_SECRET_CHARS:
            text = text.replace(secret, "[secret]")
    return text
