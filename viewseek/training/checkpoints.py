"""Keeping a training's checkpoints, curves and best adapter in its folder, which may be on another machine."""

import json
import os
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

from accelerate.utils import gather_object
from torch.utils.tensorboard import SummaryWriter
from transformers import TrainerCallback

from viewseek.schemas.training import CARD, RECORD, TrainingRecord
from viewseek.training.plan import TrainingPlan
from viewseek.training.rewards import CURVES, REWARDS


class TrainingFolder(Protocol):
    def names(self, folder: str) -> list[str]: ...

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, data: bytes) -> None: ...

    def delete(self, name: str) -> None: ...

    def say(self, line: str) -> None: ...


class Keeper(TrainerCallback):
    """Every worker follows the record, so that all stop together. The first one writes."""

    def __init__(self, plan: TrainingPlan, folder: TrainingFolder, scratch: Path) -> None:
        self._plan, self._folder, self._scratch = plan, folder, scratch
        self._record = TrainingRecord.model_validate_json(folder.read(RECORD) or "")
        self._curves: SummaryWriter | None = None
        self._rewards_by_sample: dict[int, dict[str, float]] = {}

    def note_rewards(self, sample: int, earned: dict[str, float]) -> None:
        if sample >= len(self._plan.data.train):
            self._rewards_by_sample[sample] = earned

    def fetch_checkpoint(self) -> str | None:
        if not self._record.step:
            return None
        stored, copy = f"checkpoints/{self._record.step}", self._scratch / f"resumed-{os.getpid()}"
        copy.mkdir(parents=True)
        for name in self._folder.names(stored):
            (copy / name).write_bytes(self._folder.read(f"{stored}/{name}") or b"")
        return str(copy)

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        logs, step = kwargs["logs"], state.global_step
        if "eval_reward" in logs:
            split, figures = "validation", self._take_validation()
            self._record.validations[step] = figures
        elif "reward" in logs:
            split, figures = "train", {"reward": logs["reward"]} | {own: logs[f"rewards/{own}/mean"] for own in CURVES}
        else:
            return
        if state.is_world_process_zero:
            self._curves = self._curves or SummaryWriter(
                self._scratch / "tensorboard", purge_step=self._record.step + 1 if self._record.step else None
            )
            for name, value in (figures | {name: logs[name] for name in ("loss", "kl") if name in logs}).items():
                self._curves.add_scalar(f"{split}/{name}", value, step)
            self._curves.flush()
            for events in (self._scratch / "tensorboard").iterdir():
                self._folder.write(f"tensorboard/{events.name}", events.read_bytes())
            listed = ", ".join(f"{name} {own:.2f}" for name, own in figures.items())
            self._folder.say(f"step {step}/{state.max_steps}, {split}: {listed}")

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.global_step >= state.max_steps:
            control.should_save, control.should_evaluate = True, bool(self._plan.data.validation)

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        record, step, earlier = self._record, state.global_step, self._record.step
        judged = {own: figures["reward"] for own, figures in record.validations.items() if own}
        record.step, record.kept_step = step, max(judged, key=judged.__getitem__, default=step)
        record.stopped_early = sum(own > record.kept_step for own in judged) >= self._plan.settings.patience
        control.should_training_stop |= record.stopped_early
        if not state.is_world_process_zero:
            return
        for path in (path for path in (self._scratch / f"checkpoint-{step}").iterdir() if path.is_file()):
            self._folder.write(f"checkpoints/{step}/{path.name}", path.read_bytes())
        if record.kept_step == step:
            self._publish(self._scratch / f"checkpoint-{step}")
        self._folder.write(RECORD, record.model_dump_json(indent=2).encode())
        for name in self._folder.names(f"checkpoints/{earlier}") if earlier else ():
            self._folder.delete(f"checkpoints/{earlier}/{name}")

    def _take_validation(self) -> dict[str, float]:
        """Each sample counts once. TRL averages its batches' means, which overweighs a short last batch."""
        by_sample, self._rewards_by_sample = dict(gather_object(list(self._rewards_by_sample.items()))), {}
        means = {name: fmean(own[name] for own in by_sample.values()) for name in CURVES}
        return {"reward": sum(getattr(self._plan.settings.rewards, name) * means[name] for name in REWARDS)} | means

    def _publish(self, checkpoint: Path) -> None:
        config = json.loads((checkpoint / "adapter_config.json").read_bytes())
        config["base_model_name_or_path"] = self._plan.model.name  # not this node's copy of it
        self._folder.write("adapter_model.safetensors", (checkpoint / "adapter_model.safetensors").read_bytes())
        self._folder.write(CARD, self._plan.data.card.model_dump_json().encode())
        self._folder.write("adapter_config.json", json.dumps(config, indent=2).encode())
