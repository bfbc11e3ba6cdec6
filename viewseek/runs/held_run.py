"""A run folder in a job's hands: opening it for resume, and closing it with its results."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from viewseek.results.own_metrics import own_metrics
from viewseek.results.run import Run
from viewseek.results.summary import summarise, with_observed_settings
from viewseek.runs.families import handover
from viewseek.runs.folder import METRICS, RunFolder
from viewseek.runs.identity import differences, digest
from viewseek.runs.lease import Lease
from viewseek.runs.planned import PlannedRun
from viewseek.schemas.errors import InputError
from viewseek.schemas.manifest import ItemDigest, Manifest
from viewseek.schemas.work import EpisodeKey, Work


class HeldRun:
    def __init__(self, run: PlannedRun, folder: RunFolder, lease: Lease, *, skip_failed: bool) -> None:
        """Refuses, changing nothing, if the folder holds another run or its items have changed."""
        self.planned, self.folder, self._lease = run, folder, lease
        self.stored_rows = {row["item_id"]: row for row in folder.episodes(run.manifest.family).to_pylist()}
        finished_ids = set(self.stored_rows)
        begun_ids = finished_ids | set(folder.turns()["item_id"].to_pylist())
        stored = folder.read_manifest()
        if stored is None and begun_ids:
            raise InputError(f"{folder.location} has rows but no run.json, so it cannot be resumed; use another --out")
        manifest = run.manifest.model_copy(update={"items": dict(run.manifest.items)})
        in_data = set(manifest.items)
        # A folder with no paid reply holds nothing to protect: a corrected model name may reuse it.
        if stored is not None and begun_ids:
            self._refuse_other_run(stored, manifest, begun_ids)
            manifest.items |= {item_id: stored.items[item_id] for item_id in begun_ids & stored.items.keys()}
            manifest.invocations = stored.invocations + manifest.invocations
        runnable = set(run.selected)
        manifest.failed = {
            item_id: cause
            for item_id, cause in (stored.failed if stored else {}).items()
            if item_id in runnable - finished_ids
        }
        manifest.set_aside = sorted(manifest.failed) if skip_failed else []
        scored = (runnable | (finished_ids & in_data)) - set(manifest.set_aside)
        manifest.selected = [item_id for item_id in run.manifest.items if item_id in scored]
        manifest.skipped = {item_id: cause for item_id, cause in run.manifest.skipped.items() if item_id not in scored}
        manifest.beyond_limit = len(in_data - scored - set(manifest.skipped) - set(manifest.set_aside))
        manifest.data_digest = digest({item_id: manifest.items[item_id].model_dump() for item_id in scored})
        self._manifest = manifest
        todo = scored - finished_ids
        self.pending = {item_id: work for item_id, work in run.selected.items() if item_id in todo}
        self.finished = [row for item_id, row in self.stored_rows.items() if item_id in scored]

    def write_summary(self, failures: Mapping[str, str]) -> Run:
        """Bring run.json and metrics.json up to the rows."""
        episodes, turns = self.folder.episodes(self._manifest.family), self.folder.turns()
        finished_ids = set(episodes["item_id"].to_pylist())
        manifest = with_observed_settings(self._manifest, turns)
        failed = manifest.failed | dict(failures)
        manifest.failed = {item_id: cause for item_id, cause in failed.items() if item_id not in finished_ids}
        run = Run.covering(self.folder.location, manifest, episodes, turns)
        run.metrics.update(summarise(run, self.planned.score), no_longer_in_data=len(finished_ids) - len(run.rows))
        run.metrics["custom"] = own_metrics(run, self.planned.metrics)
        self._lease.confirm()
        self.folder.write_manifest(manifest)
        self.folder.write_json(METRICS, run.metrics)
        return run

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


@contextlib.contextmanager
def holding(runs: Sequence[PlannedRun], job_id: str, *, skip_failed: bool) -> Iterator[list[HeldRun]]:
    """Every folder is checked before any is changed."""
    with contextlib.ExitStack() as leases:
        held = []
        for run in runs:
            folder = RunFolder(run.location)
            try:
                folder.refuse_foreign_files()
                (lease := Lease(folder.store, job_id)).acquire()
            except OSError as error:
                raise InputError(
                    f"{run.location}: cannot be used as a run folder ({error.strerror or error})"
                ) from error
            leases.callback(lease.release)
            held.append(HeldRun(run, folder, lease, skip_failed=skip_failed))
        yield held


def pending_work(held: Sequence[HeldRun]) -> dict[EpisodeKey, Work]:
    """An episode that builds on a finished one gets its handover here."""
    pending = {
        EpisodeKey(index, item_id): own for index, run in enumerate(held) for item_id, own in run.pending.items()
    }
    for key, work in pending.items():
        while (after := work.after) and after not in pending:
            earlier = held[after.run]
            if row := earlier.stored_rows.get(after.item_id):
                work = replace(work, after=None, handover=handover(row))
            else:  # it was set aside, so the one before it stands in
                work = replace(work, after=earlier.planned.selected[after.item_id].after)
        pending[key] = work
    return pending


def _has_changed(stored: ItemDigest | None, now: ItemDigest) -> bool:
    return stored is None or stored.record != now.record or now.frames not in (None, stored.frames)
