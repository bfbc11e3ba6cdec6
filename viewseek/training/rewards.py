"""The paper's three rewards, and ours for evidence. Each is 0 or 1 before its weight."""

import re

from viewseek.replies.menu import Menu
from viewseek.replies.reader import read_reply
from viewseek.schemas.chat import Reply
from viewseek.schemas.training import RewardWeights, Sample

REWARDS = ("correct", "format", "action", "evidence")
CURVES = (*REWARDS, "moved")
_FORMAT = re.compile(r"\s*<think>(?P<thought>.*)</think>\s*\\boxed\{(?P<letter>[A-Z])\}\s*", re.S)


def rewards(reply: str, sample: Sample, weights: RewardWeights) -> dict[str, float]:
    """The choice is read as an evaluation reads it, so a reply in the wrong form can still be right.

    `moved` has no weight; it is the rate that the paper plots.
    """
    choice, shaped = read_reply(Reply(reply), Menu(sample.options)).choice, _FORMAT.fullmatch(reply)
    has_moved = choice == sample.move_letter
    is_well_formed = shaped and shaped["thought"].strip() and "think>" not in shaped["thought"]
    return {
        "correct": float(choice == sample.answer),
        "format": float(bool(shaped and is_well_formed and shaped["letter"] in sample.options)),
        "action": float(has_moved and (weights.pays_action_on_passive or sample.answer == sample.move_letter)),
        "evidence": float(has_moved and not sample.view_suffices),
        "moved": float(has_moved),
    }
