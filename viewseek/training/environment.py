"""The Active setting as a Gymnasium environment."""

import io
import os
import string
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from cachetools import LRUCache
from gymnasium import spaces
from PIL import Image, ImageOps

from viewseek.files.yaml_files import validated
from viewseek.images.frames import prepare_checked
from viewseek.models.wire import data_url, messages_json
from viewseek.planning.ring import RingDrafter
from viewseek.planning.study import Variant
from viewseek.ring.arms import ARMS
from viewseek.ring.metrics import STEP_PENALTY, reward
from viewseek.ring.stepping import SteppedEpisode
from viewseek.schemas.chat import ChatRequest, EncodedImage, Reply
from viewseek.schemas.errors import InputError
from viewseek.schemas.ring import RingItem, RingRules
from viewseek.schemas.settings import EvalSettings

Observation = dict[str, Any]


class _AnyText(spaces.Text):
    """Gymnasium's own holds a fixed set of characters."""

    def __init__(self) -> None:
        super().__init__(8, min_length=0, charset=string.ascii_uppercase)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class RingEnv(gymnasium.Env[Observation, str]):
    """An action is a reply's text, and the evaluation's own episode reads it. `settings` are those of `evaluate`.

    An observation has the current `image` and `prompt`; `info["messages"]` is the whole chat in OpenAI's format.
    The last step pays exp(-penalty x steps) for a right answer. Running out of turns is a truncation.
    """

    def __init__(self, data: str | os.PathLike[str], *, penalty: float = STEP_PENALTY, **settings: Any) -> None:
        chosen = validated(EvalSettings, {"arms": ["active"], **settings, "data": os.fspath(data)}, "RingEnv")
        [draft, *others] = RingDrafter({}).drafts(Variant(chosen, {}), Path(data).expanduser())
        if others or len(draft.roles) != 1 or not ARMS[draft.arm].can_move or not draft.selected:
            raise InputError(f"{data}: RingEnv takes one file of Active questions, one arm that can move, and no judge")
        self._draft, self._penalty, self._images = draft, penalty, chosen.images
        self._prepared: LRUCache[Path, EncodedImage] = LRUCache(256)
        self._episode: SteppedEpisode | None = None
        self.item_ids = list(draft.selected)
        picture = spaces.Box(0, 255, (chosen.images.height, chosen.images.width, 3), np.uint8)
        self.observation_space, self.action_space = spaces.Dict({"image": picture, "prompt": _AnyText()}), _AnyText()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options={"item_id": ...}` chooses the question."""
        super().reset(seed=seed)
        item_id = str((options or {}).get("item_id", self.item_ids[self.np_random.integers(len(self.item_ids))]))
        if item_id not in self._draft.selected:
            raise InputError(f"{self._draft.file}: has no item {item_id} that can be run")
        work, rules = self._draft.selected[item_id], self._draft.rules
        assert isinstance(work.item, RingItem) and isinstance(work.source, dict) and isinstance(rules, RingRules)
        self._item, self._digests = work.item, work.source
        self._episode = SteppedEpisode(ARMS[self._draft.arm], work.item.question, rules)
        return self._observed(self._episode)

    def step(self, action: str) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._episode is None or self._episode.outcome is not None:
            raise gymnasium.error.ResetNeeded("call reset first")
        (episode := self._episode).reply(Reply(action))
        observation, info = self._observed(episode)
        if (outcome := episode.outcome) is None:
            return observation, 0.0, False, False, info
        is_correct, is_cut = outcome.prediction == self._item.answer, outcome.status == "out_of_turns"
        info |= {
            "status": outcome.status,
            "prediction": outcome.prediction,
            "correct": is_correct,
            "views": list(outcome.views),
        }
        return observation, reward(is_correct, outcome.steps, self._penalty), not is_cut, is_cut, info

    def _observed(self, episode: SteppedEpisode) -> tuple[Observation, dict[str, Any]]:
        turn, size = episode.turn, (self._images.width, self._images.height)
        current = ImageOps.pad(Image.open(io.BytesIO(self._frame(turn.images[-1].name).data)), size)
        messages = messages_json(
            ChatRequest(turn.messages, self._draft.variant.settings.sampling),
            lambda name: {"type": "image_url", "image_url": {"url": data_url(self._frame(name)).decode()}},
        )
        info = {"item_id": self._item.question.item_id, "letters": list(turn.menu.text_by_letter), "messages": messages}
        return {"image": np.array(current), "prompt": turn.messages[-1].text}, info

    def _frame(self, view: str) -> EncodedImage:
        if (path := self._item.question.frames[int(view) - 1]) not in self._prepared:
            self._prepared[path] = prepare_checked(path, self._digests[path], self._images)
        return self._prepared[path]
