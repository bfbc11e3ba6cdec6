"""A run folder in a job's hands: opening it for resume, and closing it with its results."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import viewseek
from viewseek.models.secrets import public_url
from viewseek.ring.episodes import EXPLORER
from viewseek.runs.folder import METRICS, RunFolder
from viewseek.runs.identity import differences, digest, item_digest, prompts_used, run_identity
from viewseek.runs.lease import Lease
from viewseek.runs.planning import PlannedJob, PlannedRun
from viewseek.runs.summary import summarise, with_observed_settings
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import Invocation, ItemDigest, Manifest
from viewseek.schemas.models import EndpointModel, ServedModel
from viewseek.schemas.ring import RingItem
from viewseek.schemas.settings import EvalSettings


class HeldRun:
    def __init__(
        self, run: PlannedRun, job: PlannedJob, settings: EvalSettings, folder: RunFolder, lease: Lease
    ) -> None:
        """Refuses, changing nothing, if the folder holds another run or its items have changed."""
        self.folder, self._lease = folder, lease
        self.finished = folder.episodes()
        finished_ids = {row["item_id"] for row in self.finished}
        begun_ids = finished_ids | set(folder.turns()["item_id"].to_pylist())
        stored = folder.read_manifest()
        if stored is None and begun_ids:
            raise InputError(f"{folder.location} has rows but no run.json, so it cannot be resumed; use another --out")
        manifest = Manifest(identity=run_identity(run.plan, job.plan.models_by_role), prompts=prompts_used(run.plan))
        manifest.items = {item.question.item_id: item_digest(item, job.frame_digests) for item in run.items}
        in_data = set(manifest.items)
        # A folder with no paid reply holds nothing to protect: a corrected model name may reuse it.
        if stored is not None and begun_ids:
            self._refuse_other_run(stored, manifest, begun_ids)
            manifest.items |= {item_id: stored.items[item_id] for item_id in begun_ids & stored.items.keys()}
            manifest.invocations = stored.invocations
        runnable = {item.question.item_id for item in run.selected}
        manifest.failed = {
            item_id: cause
            for item_id, cause in (stored.failed if stored else {}).items()
            if item_id in runnable - finished_ids
        }
        manifest.set_aside = sorted(manifest.failed) if settings.skip_failed else []
        scored = (runnable | (finished_ids & in_data)) - set(manifest.set_aside)
        manifest.selected = [item.question.item_id for item in run.items if item.question.item_id in scored]
        manifest.skipped = {item_id: cause for item_id, cause in run.skipped.items() if item_id not in scored}
        manifest.beyond_limit = len(in_data - scored - set(manifest.skipped) - set(manifest.set_aside))
        manifest.data_digest = digest({item_id: manifest.items[item_id].model_dump() for item_id in scored})
        manifest.invocations = [*manifest.invocations, _invocation(run, job, settings)]
        self._manifest = manifest
        todo = scored - finished_ids
        self.pending: list[RingItem] = [item for item in run.selected if item.question.item_id in todo]
        self.finished = [row for row in self.finished if row["item_id"] in scored]

    def write_summary(self, failures: Mapping[str, str]) -> tuple[Manifest, dict[str, Any]]:
        """Bring run.json and metrics.json up to the rows."""
        episodes, turns = self.folder.episodes(), self.folder.turns()
        finished_ids = {row["item_id"] for row in episodes}
        manifest = with_observed_settings(self._manifest, turns)
        failed = manifest.failed | dict(failures)
        manifest.failed = {item_id: cause for item_id, cause in failed.items() if item_id not in finished_ids}
        metrics = summarise(manifest, episodes, turns)
        self._lease.confirm()
        self.folder.write_manifest(manifest)
        self.folder.write_json(METRICS, metrics)
        return manifest, metrics

    def _refuse_other_run(self, stored: Manifest, wanted: Manifest, begun_ids: set[str]) -> None:
        if changes := list(differences(stored.identity, wanted.identity)):
            raise InputError(
                f"{self.folder.location} holds a different run: {'; '.join(changes)}. "
                "Restore the setting to resume it, or use another --out."
            )
        changed = [
            item_id
            for item_id, now in wanted.items.items()
            if item_id in begun_ids and _has_changed(stored.items.get(item_id), now)
        ]
        if changed:
            raise InputError(
                f"{self.folder.location}: the record or frames of item {', '.join(changed[:20])}"
                f"{f' and {len(changed) - 20} more' if changed[20:] else ''} changed since it was run. "
                "Restore the data, or use another --out."
            )


def _has_changed(stored: ItemDigest | None, now: ItemDigest) -> bool:
    return stored is None or stored.record != now.record or now.frames not in (None, stored.frames)


def _invocation(run: PlannedRun, job: PlannedJob, settings: EvalSettings) -> Invocation:
    model = job.plan.models_by_role[EXPLORER]
    return Invocation(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        code_version=viewseek.__version__,
        data=str(run.data_file.absolute()),
        endpoint=public_url(model.base_url) if isinstance(model, EndpointModel) else None,
        device=model.engine.device if isinstance(model, ServedModel) else None,
        concurrency=job.plan.concurrency,
        limit=settings.limit,
    )
