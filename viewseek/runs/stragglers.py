"""Giving up early on a call that would hold up the end of a run."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

from viewseek.models.failures import DeadlineError

Value = TypeVar("Value")
_CALLS_TO_JUDGE_BY, _TIMES_THE_LONGEST = 5, 5


class Stragglers:
    """A call straggles when it has taken several times longer than any of its kind, and no other waits for a slot."""

    def __init__(self, least_s: float | None, has_backlog: Callable[[], bool]) -> None:
        self._least_s, self._has_backlog = least_s, has_backlog
        self._longest_s: defaultdict[Hashable, float] = defaultdict(float)
        self._finished: Counter[Hashable] = Counter()

    async def watched(self, kind: Hashable, call: Coroutine[Any, Any, Value], *, may_give_up: bool) -> Value:
        started, task = time.monotonic(), asyncio.ensure_future(call)
        try:
            while not (await asyncio.wait([task], timeout=self._least_s and self._least_s / 4))[0]:
                if may_give_up and self._straggles(kind, taken_s := time.monotonic() - started):
                    raise DeadlineError(f"no reply within {taken_s:.0f} s, far longer than any other call took")
        finally:
            task.cancel()
        result = task.result()
        self._longest_s[kind] = max(self._longest_s[kind], time.monotonic() - started)
        self._finished[kind] += 1
        return result

    def _straggles(self, kind: Hashable, taken_s: float) -> bool:
        patience_s = max(self._least_s or 0, _TIMES_THE_LONGEST * self._longest_s[kind])
        return self._finished[kind] >= _CALLS_TO_JUDGE_BY and taken_s > patience_s and not self._has_backlog()
