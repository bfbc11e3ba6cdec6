"""Errors in OpenAI's shape."""

from typing import Any

from fastapi.responses import JSONResponse

from viewseek.models.error_bodies import LOADING_CODE
from viewseek.models.failures import CallError, DeadlineError, ModelLoadingError, OutageError


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        code: str | None = None,
        *,
        param: str | None = None,
        retry_after_s: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param, self.retry_after_s = status, code, param, retry_after_s

    @property
    def body(self) -> dict[str, Any]:
        kind = (
            "server_error"
            if self.status >= 500
            else "rate_limit_error"
            if self.status == 429
            else "invalid_request_error"
        )
        kind = self.code if self.code == "insufficient_quota" else kind
        # The message may quote a request's text, which need not be valid Unicode.
        message = str(self).encode(errors="replace").decode()
        return {"error": {"message": message, "type": kind, "param": self.param, "code": self.code}}

    @property
    def response(self) -> JSONResponse:
        headers = {} if self.retry_after_s is None else {"Retry-After": str(self.retry_after_s)}
        return JSONResponse(self.body, self.status, headers)


def loading_error(what: str) -> ApiError:
    return ApiError(503, f"{what} is loading", LOADING_CODE, retry_after_s=2)


def from_call_error(error: CallError) -> ApiError:
    if isinstance(error, ModelLoadingError):
        return loading_error("the model")
    if isinstance(error, OutageError):
        return ApiError(504 if isinstance(error, DeadlineError) else 503, str(error), retry_after_s=1)
    return ApiError(400, str(error))
