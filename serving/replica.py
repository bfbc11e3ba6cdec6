"""What every model replica does around its engine: keep images by name, and answer whole or in pieces."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cachetools import LRUCache
from ray import serve

from viewseek.schemas.chat import ChatRequest, EncodedImage, Reply
from viewseek.schemas.models import ServedModel
from viewseek.serving.head_files import with_local_weights

_IMAGE_FILE_CACHE_BYTES = 512 << 20
OnText = Callable[[str], None]


@dataclass(frozen=True)
class MissingImages:
    """The replica does not have an image that was only named: send the bytes."""


@dataclass(frozen=True)
class Rejection:
    message: str


Answer = Reply | MissingImages | Rejection


async def prepared_node(model: ServedModel, head_files: Any | None) -> ServedModel:
    """Brings to the replica's node the token and the folders that only the job's node has."""
    if model.hub_token:  # an argument, since a runtime environment shows in Ray's dashboard
        os.environ["HF_TOKEN"] = model.hub_token.get_secret_value()
    return await with_local_weights(model, head_files)


class Replica(ABC):
    """Callers are our own workers and gateway, which compute every name from the bytes."""

    def __init__(self) -> None:
        self._images: LRUCache[str, EncodedImage] = LRUCache(_IMAGE_FILE_CACHE_BYTES, lambda image: len(image.data))
        self._replica_id = serve.get_replica_context().replica_id.unique_id

    @abstractmethod
    async def _generate(
        self, request: ChatRequest, images: Mapping[str, EncodedImage], on_text: OnText | None
    ) -> Reply:
        """A ValueError means that the request is at fault."""

    async def complete(self, request: ChatRequest, attached: Sequence[EncodedImage]) -> Answer:
        return await self._answer(request, attached, None)

    async def stream(self, request: ChatRequest, attached: Sequence[EncodedImage]) -> AsyncIterator[str | Answer]:
        """Pieces of text, then the answer."""
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        answer = asyncio.create_task(self._answer(request, attached, pieces.put_nowait))
        answer.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while (piece := await pieces.get()) is not None:
                yield piece
            yield await answer
        finally:
            answer.cancel()

    async def _answer(self, request: ChatRequest, attached: Sequence[EncodedImage], on_text: OnText | None) -> Answer:
        images = {ref.name: self._images[ref.name] for ref in request.images if ref.name in self._images}
        for image in attached:
            images[image.name] = self._images[image.name] = image
        if any(ref.name not in images for ref in request.images):
            return MissingImages()
        try:
            return replace(await self._generate(request, images, on_text), replica=self._replica_id)
        except ValueError as error:
            return Rejection(str(error))
