"""From the name that a user gives to the model that will answer."""

import os
import platform
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import SecretStr

from viewseek.models.providers import PROVIDERS, SELF_HOSTED
from viewseek.models.secrets import public_url
from viewseek.models.weights import weights_revision
from viewseek.schemas.errors import InputError
from viewseek.schemas.models import EndpointModel, ModelSpec, ServedModel
from viewseek.schemas.settings import Device, EngineSettings

DEFAULT_MODEL_WITHOUT_GPU = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_MODEL_WITH_GPU = "Qwen/Qwen3-VL-4B-Instruct"


def resolve_model(
    name: str | None,
    base_url: str | None,
    engine: EngineSettings,
    cluster_has_gpu: Callable[[], bool],
    required_settings: frozenset[str] = frozenset(),
) -> ModelSpec:
    if base_url is not None:
        if not name:
            raise InputError("a base URL needs the name that the endpoint gives the model (--model or --judge)")
        return _endpoint(name, SELF_HOSTED, _checked_url(base_url), required_settings)
    provider, _, hosted_name = (name or "").partition("/")
    if provider in PROVIDERS.keys() - {SELF_HOSTED} and hosted_name:
        url = os.environ.get(f"{provider.upper()}_BASE_URL") or PROVIDERS[provider].base_url
        return _endpoint(hosted_name, provider, _checked_url(url), required_settings)
    # A mistyped name is reported before the cluster is asked anything, which may start one.
    revision = weights_revision(name, engine.revision) if name else None
    device = engine.device or _best_device(cluster_has_gpu())
    name = name or (DEFAULT_MODEL_WITH_GPU if device == "cuda" else DEFAULT_MODEL_WITHOUT_GPU)
    dtype = engine.dtype or ("float32" if device == "cpu" else "bfloat16")
    return ServedModel(
        name=str(Path(name).resolve()) if Path(name).is_dir() else name,
        weights_revision=revision or weights_revision(name, engine.revision),
        engine=engine.model_copy(update={"device": device, "dtype": dtype}),
    )


def _endpoint(name: str, provider: str, url: str, required_settings: frozenset[str]) -> EndpointModel:
    variables = PROVIDERS[provider].key_variables
    key = next(filter(None, (os.environ.get(variable, "").strip() for variable in variables)), "")
    if not key and provider != SELF_HOSTED:
        raise InputError(f"{provider}/{name} needs an API key in {' or '.join(variables)}")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variables[0]} holds characters that no API key has")
    return EndpointModel(name, provider, url, SecretStr(key), required_settings)


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        _ = parts.port
    except ValueError:
        raise InputError("the base URL is malformed; it should look like http://localhost:8000/v1") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError(f"the base URL '{public_url(url)}' should look like http://localhost:8000/v1")
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()


def _best_device(cluster_has_gpu: bool) -> Device:
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return "mps"
    return "cuda" if cluster_has_gpu else "cpu"
