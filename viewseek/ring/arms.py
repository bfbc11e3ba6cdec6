"""The arms that can be run on ring questions."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from viewseek.ring.episodes import RingContext, answer_at_once, explore
from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import RingOutcome, RingQuestion, RingRules, Setting


@dataclass(frozen=True)
class Arm:
    setting: Setting  # the questions that it runs on
    episode: Callable[[RingQuestion, RingRules, RingContext], Awaitable[RingOutcome]]
    prompt_names: tuple[str, ...]
    can_move: bool

    def most_images(self, question: RingQuestion, rules: RingRules) -> int:
        """How many images its longest request can hold."""
        return rules.turn_limit(question) if self.can_move else len(question.passive_views)


_ARMS = {
    "active": Arm("active", explore, ("active_system", "active_turn", "option", "move_left", "move_right"), True),
    "passive": Arm("passive", answer_at_once, ("passive_system", "passive_turn", "option"), False),
}


def find_arm(name: str) -> Arm:
    if name not in _ARMS:
        raise InputError(f"ring questions have no arm '{name}' (choose from {', '.join(_ARMS)})")
    return _ARMS[name]
