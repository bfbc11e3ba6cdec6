"""What makes two runs the same run: all that can change a reply or a score."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from viewseek.schemas.models import EndpointModel, ModelSpec
from viewseek.schemas.work import RunPlan


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def run_identity(plan: RunPlan, prompts: Mapping[str, str], of_family: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "arm": plan.arm,
        "repeat": plan.repeat,
        **of_family,
        "prompts": {name: digest(text) for name, text in prompts.items()},
        "constrain": plan.rules.is_constrained,
        "images": plan.images.model_dump(),
        "models": {
            role: model_identity(model)
            | {"sampling": plan.sampling_by_role[role].model_dump(mode="json", exclude_none=True)}
            for role, model in plan.models_by_role.items()
        },
    }


def without_upload_folder(path: str) -> str:
    """`ray job submit --working-dir` names its copy by content, so the name changes with every edit of the code."""
    return re.sub(r"^/.*/working_dir_files/_ray_pkg_\w+/", "/working-dir/", path)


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


def model_identity(model: ModelSpec) -> dict[str, Any]:
    if isinstance(model, EndpointModel):
        return {"name": model.name, "engine": model.provider}
    adapter = model.adapter.weights_revision if model.adapter else None
    return {"name": without_upload_folder(model.name), "adapter_revision": adapter} | model.reply_identity
