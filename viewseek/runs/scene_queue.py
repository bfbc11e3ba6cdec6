"""Which worker runs which scene."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from viewseek.runs.suspects import Suspects
from viewseek.schemas.tables import TurnRow
from viewseek.schemas.work import Assignment, EpisodeKey

_MAX_EPISODES_IN_A_LEASE = 256  # a larger scene is split


class SceneQueue:
    """Leases a scene's episodes together, across arms, so that its frames are prepared once.

    No more is leased than the call slots need, so a worker that joins late still finds work.
    """

    def __init__(
        self, assignments: Iterable[Assignment], after: Mapping[EpisodeKey, EpisodeKey], episodes_in_play: int
    ) -> None:
        self._unfinished = {assignment.key: assignment for assignment in assignments}
        self._episodes_in_play = episodes_in_play
        self._waiting: deque[list[EpisodeKey]] = deque(
            self._by_scene(key for key in self._unfinished if key not in after)
        )
        self._followers: defaultdict[EpisodeKey, list[EpisodeKey]] = defaultdict(list)
        for follower, earlier in after.items():
            self._followers[earlier].append(follower)
        self._keys_by_worker: defaultdict[int, set[EpisodeKey]] = defaultdict(set)
        self._asking: list[int] = []
        self._suspects, self._isolated = Suspects(), set[int]()
        self._is_closed = False
        self._changed = asyncio.Event()

    @property
    def is_done(self) -> bool:
        return not self._unfinished

    @property
    def leases_left(self) -> int:
        """About how many workers could be kept busy."""
        return len(self._waiting) + len(self._suspects.groups) + sum(map(bool, self._keys_by_worker.values()))

    async def lease(self, worker: int) -> list[Assignment]:
        """Wait for a scene. Empty when no more will come."""
        self._asking.append(worker)
        try:
            while not (self._is_closed or self.is_done):
                if keys := self._next_for(worker):
                    self._keys_by_worker[worker].update(keys)
                    return [self._unfinished[key] for key in keys]
                await self._changed.wait()
            return []
        finally:
            self._asking.remove(worker)
            self._wake()

    def _next_for(self, worker: int) -> list[EpisodeKey]:
        if not self._keys_by_worker[worker]:
            self._isolated.discard(worker)
            if self._suspects.groups and not self._waiting:
                self._isolated.add(worker)
                return self._suspects.groups.popleft()
        in_play = sum(map(len, self._keys_by_worker.values()))
        free = [asking for asking in self._asking if asking not in self._isolated]
        idlest = min(free, key=lambda asking: len(self._keys_by_worker[asking]), default=None)
        return (
            self._waiting.popleft() if self._waiting and in_play < self._episodes_in_play and worker == idlest else []
        )

    def is_leased(self, worker: int, key: EpisodeKey) -> bool:
        return key in self._keys_by_worker[worker]

    def note_turn(self, key: EpisodeKey, turn: TurnRow) -> None:
        """Kept so that another worker can go on from here."""
        self._suspects.clear(key)
        if assignment := self._unfinished.get(key):
            self._unfinished[key] = replace(assignment, stored_turns=(*assignment.stored_turns, turn))

    def finish(self, worker: int, key: EpisodeKey, handover: tuple[Any, ...]) -> None:
        self._keys_by_worker[worker].discard(key)
        del self._unfinished[key]
        for follower in self._followers.pop(key, ()):
            self._unfinished[follower] = replace(self._unfinished[follower], handover=handover)
            self._waiting.appendleft([follower])
        self._wake()

    def fail(self, worker: int, key: EpisodeKey) -> list[EpisodeKey]:
        """Return the episodes that build on it, which cannot run either."""
        self._keys_by_worker[worker].discard(key)
        failed = [key]
        for lost in failed:
            del self._unfinished[lost]
            failed += self._followers.pop(lost, ())
        self._wake()
        return failed[1:]

    def has_followers(self, key: EpisodeKey) -> bool:
        return key in self._followers

    def take_back(self, worker: int, *, is_blamed: bool = False) -> tuple[list[EpisodeKey], list[EpisodeKey]]:
        """Return its episodes, and those of them that are to blame for its death and are not queued again."""
        keys = sorted(self._keys_by_worker.pop(worker, ()), key=lambda key: (key.run, key.item_id))
        innocent, guilty = self._suspects.blame(keys) if is_blamed else (keys, [])
        self._waiting.extendleft(self._by_scene(innocent))
        self._wake()
        return keys, guilty

    def close(self) -> None:
        self._is_closed = True
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _by_scene(self, keys: Iterable[EpisodeKey]) -> list[list[EpisodeKey]]:
        keys_by_scene = defaultdict(list)
        for key in keys:
            keys_by_scene[self._unfinished[key].question.scene_id].append(key)
        return [
            scene[start : start + _MAX_EPISODES_IN_A_LEASE]
            for scene in keys_by_scene.values()
            for start in range(0, len(scene), _MAX_EPISODES_IN_A_LEASE)
        ]
