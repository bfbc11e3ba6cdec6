"""Which worker runs which scene."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace

from viewseek.schemas.tables import TurnRow
from viewseek.schemas.work import Assignment, EpisodeKey

_MAX_EPISODES_IN_A_LEASE = 256  # a larger scene is split


class SceneQueue:
    """Leases a scene's episodes together, across arms, so that its frames are prepared once.

    No more is leased than the call slots need, so a worker that joins late still finds work.
    """

    def __init__(self, assignments: Iterable[Assignment], episodes_in_play: int) -> None:
        self._unfinished = {assignment.key: assignment for assignment in assignments}
        self._episodes_in_play = episodes_in_play
        self._waiting: deque[list[EpisodeKey]] = deque(self._by_scene(self._unfinished))
        self._keys_by_worker: defaultdict[int, set[EpisodeKey]] = defaultdict(set)
        self._asking: list[int] = []
        self._is_closed = False
        self._changed = asyncio.Event()

    @property
    def is_done(self) -> bool:
        return not self._unfinished

    async def lease(self, worker: int) -> list[Assignment]:
        """Wait for a scene. Empty when no more will come."""
        self._asking.append(worker)
        try:
            while not (self._is_closed or self.is_done):
                in_play = sum(map(len, self._keys_by_worker.values()))
                idlest = min(self._asking, key=lambda asking: len(self._keys_by_worker[asking]))
                if self._waiting and in_play < self._episodes_in_play and worker == idlest:
                    keys = self._waiting.popleft()
                    self._keys_by_worker[worker].update(keys)
                    return [self._unfinished[key] for key in keys]
                await self._changed.wait()
            return []
        finally:
            self._asking.remove(worker)
            self._wake()

    def is_leased(self, worker: int, key: EpisodeKey) -> bool:
        return key in self._keys_by_worker[worker]

    def note_turn(self, key: EpisodeKey, turn: TurnRow) -> None:
        """Kept so that another worker can go on from here."""
        if assignment := self._unfinished.get(key):
            self._unfinished[key] = replace(assignment, stored_turns=(*assignment.stored_turns, turn))

    def finish(self, worker: int, key: EpisodeKey) -> None:
        self._keys_by_worker[worker].discard(key)
        del self._unfinished[key]
        self._wake()

    def take_back(self, worker: int) -> None:
        keys = sorted(self._keys_by_worker.pop(worker, ()), key=lambda key: (key.run, key.item_id))
        self._waiting.extendleft(self._by_scene(keys))
        self._wake()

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
