"""A replica of a model that the transformers engine runs."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psutil
from cachetools import LRUCache

from viewseek.schemas.chat import ChatRequest, EncodedImage, Reply
from viewseek.schemas.models import ServedModel

_IMAGE_FILE_CACHE_BYTES = 256 << 20


@dataclass(frozen=True)
class MissingImages:
    """The replica does not have an image that was only named: send the bytes."""


@dataclass(frozen=True)
class Rejection:
    message: str


class ModelReplica:
    def __init__(self, spec: ServedModel) -> None:
        import torch

        from viewseek.models.local.engine import TransformersEngine

        torch.set_num_threads(psutil.cpu_count(logical=False) or 1)
        self._images: LRUCache[str, EncodedImage] = LRUCache(_IMAGE_FILE_CACHE_BYTES, lambda image: len(image.data))
        self._thread = ThreadPoolExecutor(1, "engine")
        self._load_error: str | None = None
        try:
            self._engine = TransformersEngine(spec)
        except Exception as error:  # Serve would load it again and again, then show the user a traceback
            self._load_error = f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"

    async def load_error(self) -> str | None:
        return self._load_error

    async def complete(
        self, request: ChatRequest, attached: Sequence[EncodedImage]
    ) -> Reply | MissingImages | Rejection:
        images = {ref.name: self._images[ref.name] for ref in request.images if ref.name in self._images}
        for image in attached:
            images[image.name] = self._images[image.name] = image
        if any(ref.name not in images for ref in request.images):
            return MissingImages()
        if self._load_error:
            raise RuntimeError(self._load_error)
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._thread, self._engine.complete, request, images
            )
        except ValueError as error:
            return Rejection(str(error))
