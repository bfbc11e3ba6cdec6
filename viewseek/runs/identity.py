"""What makes two runs the same run: all that can change a reply or a score."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from viewseek.replies.reader import RULE_VERSIONS
from viewseek.ring.arms import find_arm
from viewseek.schemas.manifest import ItemDigest
from viewseek.schemas.models import EndpointModel, ModelSpec
from viewseek.schemas.ring import RingItem
from viewseek.schemas.work import RunPlan


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def prompts_used(plan: RunPlan) -> dict[str, str]:
    names = find_arm(plan.arm).prompt_names + (("judge_system", "judge_turn") if plan.rules.has_judge else ())
    return {name: getattr(plan.rules.prompts, name) for name in names}


def run_identity(plan: RunPlan, models_by_role: Mapping[str, ModelSpec]) -> dict[str, Any]:
    return {
        "arm": plan.arm,
        "max_turns": plan.rules.max_turns if find_arm(plan.arm).can_move else None,
        "prompts": {name: digest(text) for name, text in prompts_used(plan).items()},
        "reply_rule": plan.rules.reply_rule,
        "reply_rule_version": RULE_VERSIONS[plan.rules.reply_rule],
        "constrain": plan.rules.is_constrained,
        "images": plan.images.model_dump(),
        "models": {
            role: _model_identity(model)
            | {"sampling": plan.sampling_by_role[role].model_dump(mode="json", exclude_none=True)}
            for role, model in models_by_role.items()
        },
    }


def item_digest(item: RingItem, frame_digests: Mapping[Path, str]) -> ItemDigest:
    """Frames count by content, so the data may move to another folder."""
    question = item.question
    record = [question.scene_id, question.task, question.text, question.options, item.answer]
    views = [len(question.frames), question.start_view, question.passive_views]
    frames = [frame_digests.get(frame) for frame in item.needed_frames]
    return ItemDigest(record=digest(record + views), frames=digest(frames) if all(frames) else None)


def differences(stored: Any, wanted: Any, name: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in {**stored, **wanted}:
            yield from differences(stored.get(key), wanted.get(key), f"{name}.{key}".lstrip("."))
    elif stored != wanted:
        yield f"{name} was {_shown(stored)}, now {_shown(wanted)}"


def _shown(value: Any) -> str:
    if value is None:
        return "unset"
    return repr(value.get("name", value) if isinstance(value, dict) else value)


def _model_identity(model: ModelSpec) -> dict[str, Any]:
    if isinstance(model, EndpointModel):
        return {"name": model.name, "engine": model.provider}
    adapter = model.adapter.weights_revision if model.adapter else None
    return {"name": model.name, "adapter_revision": adapter} | model.reply_identity
