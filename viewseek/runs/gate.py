"""The limits on model calls that hold for a whole job."""

import asyncio
import contextlib
import time
from collections import Counter

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60.0
_RECOVERY_PER_REPLY = 0.5


class CallGate:
    """Hands out slots for calls. A rate limit pauses everyone and halves the slots, which then grow back."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._allowed = float(concurrency)
        self._held_by_worker: Counter[int] = Counter()
        self._paused_until = 0.0
        self._pauses_in_a_row = 0
        self._limited_since: float | None = None
        self._is_closed = False
        self._turnstile = asyncio.Lock()  # first come, first served
        self._changed = asyncio.Event()

    @property
    def slots_held(self) -> int:
        return self._held_by_worker.total()

    @property
    def pause_left_s(self) -> float:
        return max(0.0, self._paused_until - time.monotonic())

    @property
    def rate_limited_s(self) -> float:
        """How long the job will have gone without a reply, for rate limits, when this pause ends."""
        return 0.0 if self._limited_since is None else self._paused_until - self._limited_since

    async def admit(self, worker: int, wanted: int) -> int:
        """Wait for slots and return how many were given: 1 to `wanted`, or 0 once the gate is closed."""
        async with self._turnstile:
            while not self._is_closed:
                free = int(self._allowed) - self.slots_held
                if free > 0 and not self.pause_left_s:
                    self._held_by_worker[worker] += min(free, wanted)
                    return min(free, wanted)
                self._changed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self.pause_left_s or None):
                        await self._changed.wait()
        return 0

    def release(self, worker: int, count: int | None = None) -> None:
        """Take back `count` of a worker's slots, or all of them."""
        held = self._held_by_worker[worker]
        self._held_by_worker[worker] -= held if count is None else min(count, held)
        self._changed.set()

    def note_replies(self, count: int) -> None:
        if count:
            self._allowed = min(self._concurrency, self._allowed + count * _RECOVERY_PER_REPLY)
            self._pauses_in_a_row, self._limited_since = 0, None

    def note_rate_limit(self, retry_after_s: float | None, *, should_back_off: bool = True) -> None:
        now = time.monotonic()
        self._limited_since = self._limited_since or now
        pause_s = retry_after_s or 0.0
        if should_back_off and not self.pause_left_s:  # calls that were already in flight report the same limit
            self._allowed = max(1.0, self._allowed / 2)
            if retry_after_s is None or self._pauses_in_a_row:
                pause_s = max(pause_s, min(_LONGEST_PAUSE_S, _FIRST_PAUSE_S * 2 ** min(self._pauses_in_a_row, 8)))
            self._pauses_in_a_row += 1
        self._paused_until = max(self._paused_until, now + pause_s)

    def close(self) -> None:
        self._is_closed = True
        self._changed.set()
