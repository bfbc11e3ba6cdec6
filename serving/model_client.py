"""Calling a model's replicas through a Serve handle."""

import asyncio
from collections.abc import Mapping

from cachetools import LRUCache
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from viewseek.models.failures import DeadlineError, OutageError, RejectedError
from viewseek.schemas.chat import ChatRequest, EncodedImage, Reply
from viewseek.serving.model_replica import MissingImages, ModelReplica, Rejection

_NAMES_REMEMBERED = 10_000


class ServedModelClient:
    """Sends an image's bytes once, and after that its name."""

    def __init__(self, handle: DeploymentHandle[ModelReplica], timeout_s: float) -> None:
        self._handle, self._timeout_s = handle, timeout_s
        self._sent: LRUCache[str, bool] = LRUCache(_NAMES_REMEMBERED)

    async def complete(self, request: ChatRequest, images: Mapping[str, EncodedImage]) -> Reply:
        shown = {ref.name: images[ref.name] for ref in request.images}
        answer = await self._call(request, [image for name, image in shown.items() if name not in self._sent])
        if isinstance(answer, MissingImages):
            answer = await self._call(request, list(shown.values()))
        if isinstance(answer, Rejection):
            raise RejectedError(answer.message)
        assert isinstance(answer, Reply)
        self._sent.update(dict.fromkeys(shown, True))
        return answer

    async def close(self) -> None:
        self._sent.clear()

    async def _call(self, request: ChatRequest, attached: list[EncodedImage]) -> object:
        try:
            async with asyncio.timeout(self._timeout_s):
                return await self._handle.complete.remote(request, attached)
        except TimeoutError:
            raise DeadlineError(f"no reply from the model within {self._timeout_s:g} s") from None
        except (RayError, RayServeException) as error:
            raise OutageError(f"the model's replica failed: {str(error).strip().splitlines()[-1]}") from None
