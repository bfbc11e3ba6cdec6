"""Between messages and a model's tokens."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import TemplateError
from PIL import Image

from viewseek.schemas.chat import ImageRef, Message

# These special tokens stay in a reply: without them, reasoning would be read as the answer.
_REASONING_MARK = re.compile(r"think|thought|channel|\|message\||_of_box", re.I)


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

    def encode(
        self,
        messages: Sequence[Message],
        images: Mapping[str, Image.Image],
        template_kwargs: Mapping[str, Any],
    ) -> dict[str, Any]:
        try:
            return self._encode(messages, images, template_kwargs)
        except TemplateError:
            if len(messages) < 2 or messages[0].role != "system":
                raise
            # Some templates have no system role.
            opening = Message("user", (f"{messages[0].text}\n\n", *messages[1].parts))
            return self._encode([opening, *messages[2:]], images, template_kwargs)

    def decode(self, token_ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode([token for token in token_ids if token not in self._hidden_ids]))

    def _as_plain_text(self, text: str) -> str:
        """A zero-width space keeps "<image>" in a question from becoming a control token."""
        return self._control_token.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", text)

    def _encode(
        self,
        messages: Sequence[Message],
        images: Mapping[str, Image.Image],
        template_kwargs: Mapping[str, Any],
    ) -> dict[str, Any]:
        def content(part: ImageRef | str) -> dict[str, Any]:
            if isinstance(part, str):
                return {"type": "text", "text": self._as_plain_text(part)}
            return {"type": "image", "image": images[part.name]}

        inputs = self._processor.apply_chat_template(
            [{"role": message.role, "content": [content(part) for part in message.parts]} for message in messages],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=dict(self._processor_kwargs),
            **template_kwargs,
        )
        return dict(inputs)
