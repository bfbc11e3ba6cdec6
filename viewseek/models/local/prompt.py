"""A request as the model's tensors, with the place of each image in it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from viewseek.images.decode import decode_rgb
from viewseek.models.local.chat_format import ChatFormat
from viewseek.models.local.embeddings import ImageEmbedder, ImageEmbedding, as_encoder_output
from viewseek.schemas.chat import ChatRequest, EncodedImage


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
    request: ChatRequest,
    images: Mapping[str, EncodedImage],
    chat_format: ChatFormat,
    embedder: ImageEmbedder,
    *,
    reuses_layouts: bool,
) -> Prompt:
    def with_pixels() -> dict[str, Any]:
        return chat_format.encode(request, {ref.name: decode_rgb(images[ref.name].data) for ref in request.images})

    if not embedder.is_supported:
        return Prompt(with_pixels(), None, cached_images=0)
    encoded_before = embedder.images_encoded
    embeddings = [embedder.embed(images[ref.name]) for ref in request.images]
    inputs = (
        chat_format.encode_laid_out(request, [own.layout for own in embeddings]) if reuses_layouts else with_pixels()
    )
    places = (inputs["input_ids"][0] == embedder.placeholder_id).nonzero()[:, 0].tolist()
    ends = list(itertools.accumulate((len(embedding.rows) for embedding in embeddings), initial=0))
    if ends[-1] != len(places):  # this processor treats an image differently in company
        return Prompt(with_pixels(), None, cached_images=0)
    spans = tuple(
        ImageSpan(ref.name, places[start], places[end - 1] + 1, embedding)
        for ref, embedding, (start, end) in zip(request.images, embeddings, itertools.pairwise(ends), strict=True)
    )
    others = {name: value for name, value in inputs.items() if not name.startswith("pixel_")}
    return Prompt(others, spans, cached_images=len(embeddings) - (embedder.images_encoded - encoded_before))
