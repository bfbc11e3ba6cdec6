"""Answers chat requests with any transformers image-text model, on a thread of its own."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field, replace

import torch

from viewseek.models.local.batch import BATCHED_MODEL_TYPES, Batch
from viewseek.models.local.chat_format import ChatFormat
from viewseek.models.local.constraints import Guides
from viewseek.models.local.embeddings import ImageEmbedder
from viewseek.models.local.generation import Generation
from viewseek.models.local.loading import load_model, processor_kwargs
from viewseek.models.local.prefix_cache import PrefixCache
from viewseek.models.local.prompt import embedded_prompt
from viewseek.models.local.unbatched import generate_alone
from viewseek.schemas.chat import ChatRequest, EncodedImage, Reply, Usage
from viewseek.schemas.models import ServedModel


@dataclass(eq=False)
class _Job:
    request: ChatRequest
    images: Mapping[str, EncodedImage]
    on_text: Callable[[str], None] | None
    result: Future[Reply] = field(default_factory=Future)
    usage: Usage = field(default_factory=Usage)

    def settle(self, outcome: Reply | Exception) -> None:
        with contextlib.suppress(InvalidStateError):  # the caller gave up
            if isinstance(outcome, Exception):
                self.result.set_exception(outcome)
            else:
                self.result.set_result(outcome)


class TransformersEngine:
    """New requests join the batch between two tokens of the others."""

    def __init__(self, spec: ServedModel) -> None:
        self._model, processor = load_model(spec)
        self._processor_kwargs = processor_kwargs(spec, processor)
        self._format = ChatFormat(processor, self._processor_kwargs)
        text_config, shipped_stops = self._model.config.get_text_config(), self._model.generation_config.eos_token_id
        self._context_tokens = min(spec.engine.context_tokens, getattr(text_config, "max_position_embeddings", 1 << 30))
        stop_ids = [
            *(shipped_stops if isinstance(shipped_stops, list) else [shipped_stops]),
            processor.tokenizer.eos_token_id,
        ]
        self._stop_ids = {token for token in stop_ids if token is not None}
        self._guides = Guides(processor.tokenizer, text_config.vocab_size, self._stop_ids)
        self.embedder = ImageEmbedder(self._model, self._format, spec.engine.image_cache_bytes)
        self.prefix_cache = PrefixCache(spec.engine.prefix_cache_bytes)
        self.largest_batch = 0
        self._batch, self._max_batch = Batch(self._model, self.prefix_cache), spec.engine.max_batch or 1
        self._running: list[tuple[_Job, Generation]] = []
        self._waiting: list[_Job] = []
        self._last_team = ""
        self._arrival = threading.Condition()
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def submit(
        self, request: ChatRequest, images: Mapping[str, EncodedImage], on_text: Callable[[str], None] | None = None
    ) -> Future[Reply]:
        """Cancelling the future ends the work. A ValueError in it means that the request is at fault."""
        job = _Job(request, images, on_text)
        with self._arrival:
            self._waiting.append(job)
            self._arrival.notify()
        return job.result

    @torch.inference_mode()
    def _serve(self) -> None:
        while True:
            if job := self._next_job():
                try:
                    self._start(job)
                except Exception as error:
                    job.settle(error)
            try:
                self._drop_finished()
                if self._running and not (self._waiting and len(self._running) < self._max_batch):
                    self._advance()
            except Exception as error:  # such as running out of memory: every row is lost, and the engine goes on
                for job, _ in self._running:
                    job.settle(RuntimeError(f"{type(error).__name__}: {error}"))
                self._running, self._batch = [], Batch(self._model, self.prefix_cache)

    def _next_job(self) -> _Job | None:
        """The team with the fewest rows goes first, so that a long queue of another's does not hold it up."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._waiting or self._running)
            if not self._waiting or len(self._running) >= self._max_batch:
                return None
            rows = Counter(job.request.team for job, _ in self._running)
            job = min(self._waiting, key=lambda job: (rows[job.request.team], job.request.team == self._last_team))
            self._waiting.remove(job)
            self._last_team = job.request.team
            return None if job.result.cancelled() else job

    def _start(self, job: _Job) -> None:
        request = job.request
        is_batched = self._model.config.model_type in BATCHED_MODEL_TYPES
        guide = self._guides.start(request.constraint) if request.constraint else None
        prompt = embedded_prompt(request, job.images, self._format, self.embedder, reuses_layouts=is_batched)
        prompt_tokens = len(prompt.token_ids)
        room = self._context_tokens - prompt_tokens
        if room <= 0:
            detail = f"the maximum context length is {self._context_tokens} tokens, and the prompt has {prompt_tokens}"
            job.settle(Reply("", "context_overflow", detail=detail, settings_sent=self._settings(request)))
            return
        max_tokens = min(room, request.sampling.max_tokens or room)
        generation = Generation(request, prompt.token_ids, max_tokens, self._format, self._stop_ids, guide, job.on_text)
        job.usage = Usage(prompt_tokens, cached_tokens=0, cached_images=prompt.cached_images)
        if prompt.spans is None or not is_batched:
            generate_alone(self._model, prompt, generation, max_tokens, lambda: not job.result.cancelled())
            self._deliver(job, generation)
            return
        logits, cached_tokens = self._batch.add(prompt)
        job.usage = replace(job.usage, cached_tokens=cached_tokens)
        self._running.append((job, generation))
        self._step(job, generation, logits)

    def _advance(self) -> None:
        self.largest_batch = max(self.largest_batch, len(self._running))
        logits = self._batch.advance([generation.token_ids[-1] for _, generation in self._running])
        for (job, generation), own_logits in zip(self._running, logits, strict=True):
            self._step(job, generation, own_logits)

    def _step(self, job: _Job, generation: Generation, logits: torch.Tensor) -> None:
        try:
            generation.step(logits)
        except Exception as error:  # one request's constraint must not end the others
            job.settle(error)
        self._deliver(job, generation)

    def _deliver(self, job: _Job, generation: Generation) -> None:
        if generation.finish:
            usage = replace(job.usage, completion_tokens=len(generation.token_ids))
            logprobs = None if job.request.top_logprobs is None else tuple(generation.logprobs)
            sent = self._settings(job.request)
            job.settle(Reply(generation.text, generation.finish, usage=usage, settings_sent=sent, logprobs=logprobs))

    def _drop_finished(self) -> None:
        rows = [row for row, (job, _) in enumerate(self._running) if not job.result.done()]
        self._running = [self._running[row] for row in rows]
        self._batch.keep(rows)

    def _settings(self, request: ChatRequest) -> dict[str, object]:
        return request.sampling.model_dump(mode="json", exclude_none=True) | {
            "processor_kwargs": self._processor_kwargs
        }
