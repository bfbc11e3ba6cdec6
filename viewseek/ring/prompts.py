"""Loading and filling the ring's prompts."""

import re
from collections.abc import Mapping
from pathlib import Path

from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import RingPrompts
from viewseek.schemas.yaml_files import read_yaml_mapping, validated

_BUILT_IN = Path(__file__).with_name("prompts.yaml")
# LaTeX such as \boxed{letter} is ordinary text.
_PLACEHOLDER = re.compile(r"(?<!\\boxed)(?<!\\text)\{([a-z_]{2,})\}")
# For each prompt: the placeholders that it must have, and those that it may have.
_PLACEHOLDERS: dict[str, tuple[set[str], set[str]]] = {
    "active_system": (set(), {"num_views", "max_turns"}),
    "active_turn": ({"question", "options"}, {"moves", "num_views", "max_turns"}),
    "passive_system": (set(), {"num_views", "num_shown"}),
    "passive_turn": ({"question", "options"}, {"num_views", "num_shown"}),
    "option": ({"letter", "text"}, set()),
    "judge_turn": ({"reply"}, {"question", "options"}),
}


def load_prompts(path: Path | None = None) -> RingPrompts:
    """The built-in prompts, with those in `path` in their place."""
    replacements = read_yaml_mapping(path) if path else {}
    prompts = validated(RingPrompts, read_yaml_mapping(_BUILT_IN) | replacements, path)
    for name, template in prompts:
        required, optional = _PLACEHOLDERS.get(name, (set(), set()))
        used = set(_PLACEHOLDER.findall(template))
        if missing := required - used:
            raise InputError(f"{path}: {name} must contain {_listed(missing)}")
        if unknown := used - required - optional:
            allowed = _listed(required | optional) or "none"
            raise InputError(f"{path}: {name} has the unknown placeholder {_listed(unknown)} (allowed: {allowed})")
    return prompts


def fill(template: str, **values: object) -> str:
    """Fill placeholders in one pass, so that braces in a question stay text."""
    return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), template)


def option_lines(prompts: RingPrompts, text_by_letter: Mapping[str, str]) -> str:
    return "\n".join(fill(prompts.option, letter=letter, text=text) for letter, text in text_by_letter.items())


def _listed(names: set[str]) -> str:
    return ", ".join(f"{{{name}}}" for name in sorted(names))
