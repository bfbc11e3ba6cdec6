"""Storing the rows of a job's runs without blocking its event loop."""

import asyncio
import time
from collections.abc import Sequence

from viewseek.runs.folder import RunFolder
from viewseek.runs.lease import Lease
from viewseek.runs.trace_writer import TraceWriter
from viewseek.schemas.errors import RunStoppedError
from viewseek.schemas.manifest import Family
from viewseek.schemas.tables import EpisodeRow, TurnRow
from viewseek.schemas.work import EpisodeKey

# Rows show up in Parquet soon in a short run, and a long one does not leave thousands of files.
_FOLD_SHARE_OF_AGE, _MIN_FOLD_S, _MAX_FOLD_S = 0.1, 1.0, 60.0


class Recorder:
    """Rows that arrive during one write share the next."""

    def __init__(self, folders: Sequence[RunFolder], families: Sequence[Family], job_id: str) -> None:
        self._leases = [Lease(folder.store, job_id) for folder in folders]
        for lease in self._leases:
            lease.acquire()
        self._writers = list(map(TraceWriter, folders, self._leases, families))
        self._turns: list[tuple[EpisodeKey, TurnRow]] = []
        self._episodes: list[tuple[EpisodeKey, EpisodeRow]] = []
        self._writing = asyncio.Lock()
        self._started_at = time.monotonic()
        self._folding: asyncio.Task[None] | None = None
        self._fold_error: Exception | None = None
        self._is_closed = False

    async def record(
        self, turns: Sequence[tuple[EpisodeKey, TurnRow]], episodes: Sequence[tuple[EpisodeKey, EpisodeRow]]
    ) -> None:
        self._turns += turns
        self._episodes += episodes
        if turns:
            await self._write(should_fold=False)
        if (turns or episodes) and self._folding is None:
            self._folding = asyncio.create_task(self._fold_later())
        if self._fold_error:
            raise self._fold_error

    async def close(self) -> None:
        try:
            await self._write(should_fold=True)
        finally:
            self._is_closed = True
            for lease in self._leases:
                await asyncio.to_thread(lease.release)

    async def _fold_later(self) -> None:
        age_s = time.monotonic() - self._started_at
        await asyncio.sleep(min(_MAX_FOLD_S, max(_MIN_FOLD_S, age_s * _FOLD_SHARE_OF_AGE)))
        self._folding = None
        try:
            await self._write(should_fold=True)
        except (OSError, RunStoppedError) as error:
            self._fold_error = error

    async def _write(self, *, should_fold: bool) -> None:
        async with self._writing:
            for run, writer in enumerate([] if self._is_closed else self._writers):
                turns = [entry for entry in self._turns if entry[0].run == run]
                episodes = [entry for entry in self._episodes if entry[0].run == run]
                self._turns = [entry for entry in self._turns if entry[0].run != run]
                self._episodes = [entry for entry in self._episodes if entry[0].run != run]
                try:
                    if turns or episodes:
                        await asyncio.to_thread(writer.add, [row for _, row in turns], [row for _, row in episodes])
                except (OSError, RunStoppedError):
                    self._turns += turns  # the last write, at the close, tries them again
                    self._episodes += episodes
                    raise
                if should_fold:
                    await asyncio.to_thread(writer.fold)
