"""What a user can set, on the command line or in a YAML file."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

Device = Literal["cpu", "mps", "cuda"]
ReplyRule = Literal["strict", "upstream"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Sampling(Settings):
    """Generation settings. None is not sent."""

    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    max_tokens: PositiveInt | None = None
    seed: int | None = None
    repetition_penalty: PositiveFloat | None = None
    reasoning_effort: str | None = None
    chat_template_kwargs: dict[str, Any] | None = None


class ImagePreparation(Settings):
    width: PositiveInt = 1280
    height: PositiveInt = 720
    fit: Literal["area", "stretch"] = "area"
    resizer: Literal["fast", "pillow"] = "fast"
    encoding: Literal["jpeg", "png"] = "jpeg"
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] = 75


class EngineSettings(Settings):
    """How a model that viewseek serves itself is loaded. None is chosen from the hardware."""

    device: Device | None = None
    dtype: Literal["float32", "float16", "bfloat16"] | None = None
    revision: str | None = None
    context_tokens: PositiveInt = 16_384
    processor_kwargs: dict[str, Any] | None = None
    trust_remote_code: bool = False
    image_cache_bytes: Annotated[int, Field(ge=0)] = 1 << 30


class CallLimits(Settings):
    timeout_s: PositiveFloat = 600
    retries: Annotated[int, Field(ge=0)] = 7
    rate_limit_wait_s: PositiveFloat = 300
    max_images: PositiveInt | None = None


class BoxSettings(Settings):
    """How a detector's proposals are read."""

    min_score: float = 0
    class_ids: Literal["scannet200", "nyu40"] | None = None
    allow_pickle: bool = False


class RendererSettings(Settings):
    replicas: PositiveInt = 1
    gpu_fraction: Annotated[float, Field(ge=0, le=1)] = 0.25
    cache_bytes: PositiveInt = 256 << 20


class ScanSettings(Settings):
    detector: str = "facebook/detr-resnet-50"
    min_score: Annotated[float, Field(gt=0, lt=1)] = 0.7
    voxel_m: Annotated[float, Field(ge=0.004, le=0.2)] = 0.02
    max_depth_m: PositiveFloat = 4
    max_frames: PositiveInt = 300
    up: Literal["x", "y", "z", "-x", "-y", "-z"] | None = None


class EvalSettings(Settings):
    data: str | None = None
    model: str | None = None
    base_url: str | None = None
    arms: tuple[str, ...] = ()
    out: str | None = None
    concurrency: PositiveInt | None = None
    limit: PositiveInt | None = None
    skip_missing: bool = False
    skip_failed: bool = False
    preset: Literal["default", "upstream"] = "default"
    prompts: str | None = None
    max_turns: PositiveInt | Literal["views"] = 8
    reply_rule: ReplyRule | None = None
    judge: str | None = None
    judge_base_url: str | None = None
    sampling: Sampling = Sampling()
    images: ImagePreparation = ImagePreparation()
    engine: EngineSettings = EngineSettings()
    calls: CallLimits = CallLimits()
