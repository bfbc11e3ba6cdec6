"""Between messages and a model's tokens."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from jinja2 import TemplateError
from PIL import Image

from viewseek.schemas.chat import ChatRequest, ImageRef, Message

# These special tokens stay in a reply: without them, reasoning would be read as the answer.
_REASONING_MARK = re.compile(r"think|thought|channel|\|message\||_of_box", re.I)
_STAND_IN = Image.new("RGB", (1, 1))


@dataclass(frozen=True)
class ImageLayout:
    """What an image adds to a prompt besides its pixels."""

    text: str
    grids: dict[str, torch.Tensor]  # Qwen's positions depend on the image's shape


class ChatFormat:
    def __init__(self, processor: Any, processor_kwargs: Mapping[str, Any]) -> None:
        self._processor, self._processor_kwargs = processor, processor_kwargs
        self.tokenizer = processor.tokenizer
        self._hidden_ids = {
            token_id
            for token_id, token in self.tokenizer.added_tokens_decoder.items()
            if token.special and not _REASONING_MARK.search(token.content)
        }
        hidden_tokens = self.tokenizer.convert_ids_to_tokens(sorted(self._hidden_ids))
        self._control_token = re.compile("|".join(map(re.escape, hidden_tokens)) or "(?!)")

    def encode(self, request: ChatRequest, images: Mapping[str, Image.Image]) -> dict[str, Any]:
        return self._encode_request(self._processor, request, images)

    def encode_image(self, image: Image.Image) -> tuple[dict[str, Any], ImageLayout]:
        """The inputs of a prompt that has this image alone."""
        layouts = [ImageLayout("", {})]

        def recording(images: Any, **options: Any) -> Any:
            features, texts = self._processor._process_images(images, **options)
            grids = {name: value for name, value in features.items() if name.endswith("grid_thw")}
            layouts.append(ImageLayout("".join(texts), grids))
            return features, texts

        inputs = self._encode(
            self._processing_images_by(recording), [Message("user", (ImageRef(""), "?"))], {"": image}, {}
        )
        return inputs, layouts[-1]

    def encode_laid_out(self, request: ChatRequest, layouts: Sequence[ImageLayout]) -> dict[str, Any]:
        """Without pixels: the processor would resize every image of the history again, only for us to drop it."""
        grids = {
            name: torch.cat([layout.grids[name] for layout in layouts])
            for name in (layouts[0].grids if layouts else ())
        }
        processor = self._processing_images_by(lambda images, **_: (grids, [layout.text for layout in layouts]))
        return self._encode_request(processor, request, {image.name: _STAND_IN for image in request.images})

    def decode(self, token_ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode([token for token in token_ids if token not in self._hidden_ids]))

    def _processing_images_by(self, process: Callable[..., Any]) -> Any:
        processor = copy.copy(self._processor)
        processor._process_images = process
        return processor

    def _encode_request(
        self, processor: Any, request: ChatRequest, images: Mapping[str, Image.Image]
    ) -> dict[str, Any]:
        messages, template_kwargs = request.messages, request.sampling.chat_template_kwargs or {}
        try:
            return self._encode(processor, messages, images, template_kwargs)
        except TemplateError:
            if len(messages) < 2 or messages[0].role != "system":
                raise
            # Some templates have no system role.
            opening = Message("user", (f"{messages[0].text}\n\n", *messages[1].parts))
            return self._encode(processor, [opening, *messages[2:]], images, template_kwargs)

    def _as_plain_text(self, text: str) -> str:
        """A zero-width space keeps "<image>" in a question from becoming a control token."""
        return self._control_token.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", text)

    def _encode(
        self,
        processor: Any,
        messages: Sequence[Message],
        images: Mapping[str, Image.Image],
        template_kwargs: Mapping[str, Any],
    ) -> dict[str, Any]:
        def content(part: ImageRef | str) -> dict[str, Any]:
            if isinstance(part, str):
                return {"type": "text", "text": self._as_plain_text(part)}
            return {"type": "image", "image": images[part.name]}

        inputs = processor.apply_chat_template(
            [{"role": message.role, "content": [content(part) for part in message.parts]} for message in messages],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=dict(self._processor_kwargs),
            **template_kwargs,
        )
        return dict(inputs)
