"""What a model's tokens cost."""

import re
from collections.abc import Mapping
from pathlib import Path

from viewseek.files.yaml_files import read_yaml_mapping, validated
from viewseek.models.providers import SELF_HOSTED
from viewseek.schemas.chat import Usage
from viewseek.schemas.models import EndpointModel, ModelSpec
from viewseek.schemas.settings import Price


def load_prices(path: Path | None) -> dict[str, Price]:
    files = [Path(__file__).with_name("prices.yaml"), *([path] if path else [])]
    return {
        str(name): validated(Price, entry, f"{file}: {name}")
        for file in files
        for name, entry in read_yaml_mapping(file).items()
    }


def full_name(model: ModelSpec) -> str:
    """As the user writes it."""
    if isinstance(model, EndpointModel) and model.provider != SELF_HOSTED:
        return f"{model.provider}/{model.name}"
    return model.name


def price_of(model: ModelSpec, prices: Mapping[str, Price]) -> Price | None:
    """A dated snapshot with no price of its own costs what its family does."""
    name = full_name(model)
    return prices.get(name) or prices.get(re.sub(r"-20\d\d-?\d\d-?\d\d$", "", name))


def cost_usd(usage: Usage, price: Price | None) -> float | None:
    if price is None or usage.prompt_tokens is None or usage.completion_tokens is None:
        return None
    cached = min(usage.cached_tokens or 0, usage.prompt_tokens)
    cached_rate = price.input if price.cached_input is None else price.cached_input
    return (
        (usage.prompt_tokens - cached) * price.input + cached * cached_rate + usage.completion_tokens * price.output
    ) / 1e6
