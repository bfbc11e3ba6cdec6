"""Answers chat requests with any transformers image-text model."""

from collections.abc import Mapping
from typing import Any

import torch
from PIL import Image
from transformers import GenerationConfig

from viewseek.images.decode import decode_rgb
from viewseek.models.local.chat_format import ChatFormat
from viewseek.models.local.embeddings import ImageEmbedder, as_encoder_output, to_model
from viewseek.models.local.loading import load_model, processor_kwargs
from viewseek.schemas.chat import ChatRequest, EncodedImage, Reply, Usage
from viewseek.schemas.models import ServedModel


class TransformersEngine:
    def __init__(self, spec: ServedModel) -> None:
        self._name = spec.name
        self._model, processor = load_model(spec)
        self._processor_kwargs = processor_kwargs(spec, processor)
        self._format = ChatFormat(processor, self._processor_kwargs)
        self.embedder = ImageEmbedder(self._model, self._format, spec.engine.image_cache_bytes)
        own_context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        self._context_tokens = min(spec.engine.context_tokens, own_context or spec.engine.context_tokens)
        shipped = self._model.generation_config
        stop_ids = shipped.eos_token_id if isinstance(shipped.eos_token_id, list) else [shipped.eos_token_id]
        self._stop_ids = {*stop_ids, self._format.tokenizer.eos_token_id} - {None}
        # A checkpoint's own sampling defaults would apply without being recorded.
        self._model.generation_config = GenerationConfig(
            eos_token_id=sorted(self._stop_ids),
            pad_token_id=min(self._stop_ids),
            decoder_start_token_id=shipped.decoder_start_token_id,
        )

    @torch.inference_mode()
    def complete(self, request: ChatRequest, images: Mapping[str, EncodedImage]) -> Reply:
        sampling = request.sampling
        pixels = {image.name: decode_rgb(images[image.name].data) for image in request.images}
        inputs = self._format.encode(request.messages, pixels, sampling.chat_template_kwargs or {})
        prompt_tokens = inputs["input_ids"].shape[1]
        sent = sampling.model_dump(exclude_none=True) | {"processor_kwargs": self._processor_kwargs}
        room = self._context_tokens - prompt_tokens
        if room <= 0:
            detail = f"{prompt_tokens} prompt tokens fill the context of {self._context_tokens}"
            return Reply("", "context_overflow", detail=detail, settings_sent=sent)
        if sampling.seed is not None:
            torch.manual_seed(sampling.seed)
        randomness = {"temperature": sampling.temperature, "top_p": sampling.top_p or 1.0, "top_k": 0}
        output = self._model.generate(
            **to_model(self._model, self._with_cached_embeddings(inputs, request, pixels)),
            max_new_tokens=min(room, sampling.max_tokens or room),
            repetition_penalty=sampling.repetition_penalty or 1.0,
            do_sample=bool(sampling.temperature),
            **(randomness if sampling.temperature else {}),
        )
        new_ids = output[0, 1 if self._model.config.is_encoder_decoder else prompt_tokens :].tolist()
        return Reply(
            text=self._format.decode(new_ids),
            finish="stop" if new_ids[-1] in self._stop_ids else "cut_off",
            usage=Usage(prompt_tokens, len(new_ids)),
            model_returned=self._name,
            settings_sent=sent,
        )

    def _with_cached_embeddings(
        self, inputs: dict[str, Any], request: ChatRequest, pixels: Mapping[str, Image.Image]
    ) -> dict[str, Any]:
        if not (request.images and self.embedder.is_supported):
            return inputs
        embeddings = [self.embedder.embed(image.name, pixels[image.name]) for image in request.images]
        placeholders = int((inputs["input_ids"] == self._model.config.image_token_id).sum())
        if placeholders != sum(len(embedding.rows) for embedding in embeddings):
            return inputs  # this processor treats an image differently in company
        others = {name: value for name, value in inputs.items() if not name.startswith("pixel_")}
        return others | {"mm_encoder_outputs": as_encoder_output(embeddings)}
