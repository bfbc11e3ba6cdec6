"""A model's name, resolved to the place that answers for it."""

from dataclasses import dataclass

from pydantic import SecretStr

from viewseek.schemas.settings import EngineSettings


@dataclass(frozen=True)
class EndpointModel:
    """A model behind an OpenAI-compatible endpoint."""

    name: str
    provider: str
    base_url: str
    api_key: SecretStr
    # The user asked for these by name, so a server's refusal of one stops the run instead of dropping it.
    required_settings: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ServedModel:
    """A Hugging Face id or a folder, run on Ray Serve."""

    name: str
    weights_revision: str
    engine: EngineSettings


ModelSpec = EndpointModel | ServedModel
