"""Finding the model for each role of a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from viewseek.models.capacity import GpuNodes
from viewseek.models.models_file import load_service_settings, served_names
from viewseek.models.providers import PROVIDERS
from viewseek.models.resolve import ModelResolver
from viewseek.planning import presets
from viewseek.planning.draft import Draft
from viewseek.schemas.errors import InputError
from viewseek.schemas.models import ModelSpec, ServedModel
from viewseek.schemas.ring import EXPLORER, JUDGE
from viewseek.schemas.settings import EngineSettings, EvalSettings


@dataclass(frozen=True)
class Cluster:
    """Asking either question may start Ray. The default is a cluster of which nothing is asked."""

    has_gpu: Callable[[], bool] = bool
    gpu_nodes: Callable[[], Sequence[GpuNodes]] = tuple


class RoleModels:
    def __init__(self, study: EvalSettings, cluster: Cluster, drafts: Sequence[Draft]) -> None:
        most_images = max(1, *(most for own in drafts for most in own.most_images.values()))
        self._entries = load_service_settings(Path(study.models_file)).models if study.models_file else {}
        most_videos = int(any(own.needs_video for own in drafts))
        self._resolver = ModelResolver(cluster.has_gpu, self._entries, most_images, most_videos, cluster.gpu_nodes)
        self._resolved: dict[str, ModelSpec] = {}

    def of(self, draft: Draft) -> dict[str, ModelSpec]:
        return {role: self._for_role(role, draft) for role in draft.roles}

    def _for_role(self, role: str, draft: Draft) -> ModelSpec:
        settings = draft.variant.settings
        if role == JUDGE:
            return self._resolve(settings.judge, settings.judge_base_url, EngineSettings(), frozenset())
        name, base_url = settings.model, settings.base_url
        if role != EXPLORER:
            own_name, own_url = getattr(settings, role), getattr(settings, f"{role}_base_url")
            if base_url and not name:
                raise InputError("--base-url serves --model; each role has its own, such as --planner-base-url")
            name, base_url = (own_name, own_url) if own_name else (name, own_url or base_url)
        if settings.models_file and base_url is None and not self._is_offered(name):
            raise InputError(
                f"{settings.models_file}: choose one of its models with --model ({', '.join(self._entries)})"
            )
        asked_for = frozenset(settings.sampling.model_dump(exclude_none=True))
        model = self._resolve(name, base_url, settings.engine, asked_for)
        if isinstance(model, ServedModel) and "reasoning_effort" in asked_for:
            raise InputError("sampling.reasoning_effort is for endpoints; use sampling.chat_template_kwargs here")
        if role == EXPLORER and settings.constrain and not presets.is_open_model(model):
            raise InputError("--constrain needs a model that viewseek or vLLM serves; hosted APIs cannot do it")
        _refuse_too_many_images(draft, model)
        return model

    def _is_offered(self, name: str | None) -> bool:
        return name in served_names(self._entries) or (name or "").partition("/")[0] in PROVIDERS

    def _resolve(
        self, name: str | None, url: str | None, engine: EngineSettings, required: frozenset[str]
    ) -> ModelSpec:
        """Each once, since finding its revision reads the weights or asks the hub."""
        key = repr([name, url, engine.model_dump(exclude_unset=True), sorted(required)])
        if key not in self._resolved:
            self._resolved[key] = self._resolver.resolve(name, url, engine, required)
        return self._resolved[key]


def takes_video(model: ModelSpec) -> bool:
    if isinstance(model, ServedModel):
        return model.engine.kind == "vllm"
    return PROVIDERS[model.provider].video_part is not None


def _refuse_too_many_images(draft: Draft, model: ModelSpec) -> None:
    limit = draft.variant.settings.calls.max_images
    if limit is None:
        limit = model.engine.max_images if isinstance(model, ServedModel) else PROVIDERS[model.provider].max_images
    for item_id, most in draft.most_images.items():
        if limit is not None and most > limit:
            raise InputError(
                f"{draft.file}: item {item_id} can show {most} images in one request, and {model.name} takes "
                f"{limit}; lower {'--max-turns' if draft.setting else 'agents.views'}, or raise max_images"
            )
