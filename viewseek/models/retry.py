"""When a failed call is tried again."""

import random
from collections import Counter

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from viewseek.models.failures import DeadlineError, NeverReachedError, OutageError, RateLimitError
from viewseek.schemas.settings import CallLimits

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.5, 15.0
# A call that timed out may have been paid for, and an address that never answered is probably mistyped.
_FEWER_RETRIES: dict[type[BaseException], int] = {DeadlineError: 2, NeverReachedError: 4}


def retrying(limits: CallLimits) -> AsyncRetrying:
    """The policy for one call. Rate limits do not use up its retries: the run's gate paces and ends those."""
    failures: Counter[type[BaseException]] = Counter()

    def last_error(state: RetryCallState) -> OutageError:
        error = state.outcome.exception() if state.outcome else None
        assert isinstance(error, OutageError)
        return error

    def count(state: RetryCallState) -> None:
        if not isinstance(error := last_error(state), RateLimitError):
            failures[type(error)] += 1

    def should_stop(state: RetryCallState) -> bool:
        error = last_error(state)
        if isinstance(error, RateLimitError):
            return False
        return (
            failures.total() > limits.retries
            or failures[type(error)] > _FEWER_RETRIES.get(type(error), limits.retries)
            or (error.retry_after_s or 0) > limits.rate_limit_wait_s
        )

    def wait_s(state: RetryCallState) -> float:
        error = last_error(state)
        if isinstance(error, RateLimitError):
            return 0
        backoff_s = min(_LONGEST_WAIT_S, _FIRST_WAIT_S * 2.0 ** min(failures.total() - 1, 16))
        return max(error.retry_after_s or 0, backoff_s * random.uniform(0.75, 1))

    return AsyncRetrying(
        retry=retry_if_exception_type(OutageError), after=count, stop=should_stop, wait=wait_s, reraise=True
    )
