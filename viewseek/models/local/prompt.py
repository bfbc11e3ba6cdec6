"""A request as the model's tensors, with the place of each image in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image

from viewseek.models.local.embeddings import ImageEmbedder, ImageEmbedding, as_encoder_output
from viewseek.schemas.chat import ChatRequest


@dataclass(frozen=True)
class ImageSpan:
    name: str
    start: int
    end: int
    embedding: ImageEmbedding


@dataclass(frozen=True)
class Prompt:
    inputs: dict[str, Any]
    spans: tuple[ImageSpan, ...] | None  # None where the model must be given pixels, so nothing is cached
    cached_images: int

    @property
    def token_ids(self) -> list[int]:
        return list(self.inputs["input_ids"][0].tolist())

    def encoder_outputs(self, start: int = 0) -> dict[str, Any]:
        """The arguments that supply the images from token `start` on."""
        embeddings = [span.embedding for span in self.spans or () if span.start >= start]
        return {"mm_encoder_outputs": as_encoder_output(embeddings)} if embeddings else {}


def embedded_prompt(
    request: ChatRequest, inputs: dict[str, Any], pixels: Mapping[str, Image.Image], embedder: ImageEmbedder
) -> Prompt:
    if not embedder.is_supported:
        return Prompt(inputs, None, cached_images=0)
    places = (inputs["input_ids"][0] == embedder.placeholder_id).nonzero()[:, 0].tolist()
    spans, used, cached = [], 0, 0
    for image in request.images:
        cached += embedder.has(image.name)
        embedding = embedder.embed(image.name, pixels[image.name])
        own, used = places[used : used + len(embedding.rows)], used + len(embedding.rows)
        if own:
            spans.append(ImageSpan(image.name, own[0], own[-1] + 1, embedding))
    if used != len(places):  # this processor treats an image differently in company
        return Prompt(inputs, None, cached_images=0)
    return Prompt(
        {name: value for name, value in inputs.items() if not name.startswith("pixel_")}, tuple(spans), cached
    )
