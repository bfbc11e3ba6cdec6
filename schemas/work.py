"""What the driver, the coordinator and the workers say to each other."""

from dataclasses import dataclass, field
from pathlib import Path

from viewseek.schemas.models import ModelSpec
from viewseek.schemas.ring import RingOutcome, RingQuestion, RingRules
from viewseek.schemas.settings import CallLimits, ImagePreparation, Sampling
from viewseek.schemas.tables import TurnRow


@dataclass(frozen=True)
class RunPlan:
    """How the episodes of one run are played."""

    arm: str
    rules: RingRules
    images: ImagePreparation
    sampling_by_role: dict[str, Sampling]
    top_logprobs: int | None = None


@dataclass(frozen=True)
class JobPlan:
    runs: tuple[RunPlan, ...]
    models_by_role: dict[str, ModelSpec]
    concurrency: int
    calls: CallLimits


@dataclass(frozen=True, slots=True)
class EpisodeKey:
    run: int  # index into JobPlan.runs
    item_id: str


@dataclass(frozen=True, slots=True)
class Assignment:
    key: EpisodeKey
    question: RingQuestion
    frame_digests: dict[Path, str]
    stored_turns: tuple[TurnRow, ...] = ()


@dataclass(frozen=True, slots=True)
class Stop:
    """Why a job ends early."""

    message: str
    is_input_error: bool = False
    grace_s: float = 10  # how long calls in flight are waited for


@dataclass(frozen=True, slots=True)
class EpisodeFailure:
    """The system, not the model, kept an episode from finishing."""

    message: str
    outage_s: float | None = None  # how long its call was retried
    was_rejected: bool = False


@dataclass
class WorkerReport:
    turns: list[tuple[EpisodeKey, TurnRow]] = field(default_factory=list)
    endings: list[tuple[EpisodeKey, RingOutcome | EpisodeFailure]] = field(default_factory=list)
    released_slots: int = 0
    rate_limit_delays_s: list[float | None] = field(default_factory=list)
    is_model_loading: bool = False
    stop: Stop | None = None


@dataclass
class Progress:
    finished: int = 0
    correct: int = 0
    failed: int = 0
    tokens: int | None = None
    note: str = ""


@dataclass(frozen=True)
class JobEnding:
    stop: Stop | None
    failures: dict[EpisodeKey, str]
