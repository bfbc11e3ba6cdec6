"""The prepared frames of one scene."""

import asyncio
from concurrent.futures import Executor
from pathlib import Path

from viewseek.images.decode import UnreadableImageError, content_digest, read_image_file
from viewseek.images.prepare import prepare_image
from viewseek.schemas.chat import EncodedImage
from viewseek.schemas.settings import ImagePreparation


class SceneFrames:
    """Prepares each frame once, when first asked, however many episodes and arms show it."""

    def __init__(self, executor: Executor | None = None) -> None:
        self.by_name: dict[str, EncodedImage] = {}
        self._executor = executor
        self._prepared: dict[tuple[str, ImagePreparation], asyncio.Future[EncodedImage]] = {}

    async def get(self, path: Path, checked_digest: str, preparation: ImagePreparation) -> EncodedImage:
        key = (checked_digest, preparation)
        if key not in self._prepared:
            self._prepared[key] = asyncio.get_running_loop().run_in_executor(
                self._executor, _prepare_file, path, checked_digest, preparation
            )
        image = await asyncio.shield(self._prepared[key])
        self.by_name[image.name] = image
        return image


def _prepare_file(path: Path, checked_digest: str, preparation: ImagePreparation) -> EncodedImage:
    try:
        data = read_image_file(path)
        if content_digest(data) != checked_digest:
            raise UnreadableImageError("changed after the run began")
        return prepare_image(data, preparation)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"frame {path} {error}") from error
