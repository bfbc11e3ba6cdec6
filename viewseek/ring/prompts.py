"""Loading and filling the ring's prompts."""

from collections.abc import Mapping
from pathlib import Path

from viewseek.replies.templates import Placeholders, fill, load_templates
from viewseek.schemas.ring import RingPrompts

_PLACEHOLDERS: Placeholders = {
    "active_system": (set(), {"num_views", "max_turns"}),
    "active_turn": ({"question", "options"}, {"moves", "num_views", "max_turns"}),
    "passive_system": (set(), {"num_views", "num_shown"}),
    "passive_turn": ({"question", "options"}, {"num_views", "num_shown"}),
    "option": ({"letter", "text"}, set()),
    "judge_turn": ({"reply"}, {"question", "options"}),
}


def load_prompts(path: Path | None = None) -> RingPrompts:
    return load_templates(RingPrompts, Path(__file__).with_name("prompts.yaml"), path, _PLACEHOLDERS)


def option_lines(prompts: RingPrompts, text_by_letter: Mapping[str, str]) -> str:
    return "\n".join(fill(prompts.option, letter=letter, text=text) for letter, text in text_by_letter.items())
