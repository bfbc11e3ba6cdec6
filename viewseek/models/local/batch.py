"""Running a model over several replies at once, each of which joins and leaves when it will."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import pad
from transformers import DynamicCache

from viewseek.models.local.embeddings import to_model
from viewseek.models.local.prefix_cache import PrefixCache
from viewseek.models.local.prompt import Prompt

# Those that tests hold equal to plain `generate`. Recurrent or cross-attending layers would need more than this.
BATCHED_MODEL_TYPES = {"gemma3", "idefics3", "llava", "qwen2_5_vl", "qwen3_vl"}
_TOKEN_TYPES = ("token_type_ids", "mm_token_type_ids")


def _as_cache(states: torch.Tensor | None) -> DynamicCache:
    """Every layer keeps all its tokens, sliding ones too; the model's own mask applies the window."""
    return DynamicCache() if states is None else DynamicCache([(layer[0], layer[1]) for layer in states])


def _layers(cache: Any) -> list[Any]:
    """Each has keys and values of [row, head, token, channel]."""
    return list(cache.layers)


def _states(cache: DynamicCache, start: int, end: int) -> torch.Tensor:
    """Some of the first row's tokens, as the prefix cache keeps them."""
    pairs = [tensor[0, :, start:end] for layer in _layers(cache) for tensor in (layer.keys, layer.values)]
    return torch.stack(pairs).view(-1, 2, *pairs[0].shape)


def _stacked(parts: Sequence[torch.Tensor], length: int) -> torch.Tensor:
    return torch.cat([pad(part, (0, 0, length - part.shape[-2], 0)) for part in parts])


class Batch:
    """Rows are padded on the left."""

    def __init__(self, model: Any, prefix_cache: PrefixCache) -> None:
        self._model, self._prefix_cache = model, prefix_cache
        self._cache = _as_cache(None)
        self._lengths: list[int] = []
        self._positions: list[torch.Tensor] = []  # each row's last; Qwen has several axes

    def add(self, prompt: Prompt) -> tuple[torch.Tensor, int]:
        """Read a prompt into a new last row. Return the next token's scores, and how many tokens were cached."""
        assert prompt.spans is not None
        inputs, token_ids = to_model(self._model, prompt.inputs), prompt.token_ids
        known = self._prefix_cache.longest(token_ids, prompt.spans)
        start = 0 if known is None else known.shape[-2]
        positions = self._model._prepare_position_ids_for_generation(inputs["input_ids"], dict(inputs))
        cache = _as_cache(None if known is None else known.unsqueeze(2))
        arguments = {name: inputs[name] for name in ("attention_mask", *_TOKEN_TYPES) if name in inputs}
        arguments |= {
            "is_first_iteration": True,
            "position_ids": positions[..., start:],
            **prompt.encoder_outputs(start),
        }
        logits = self._forward(inputs["input_ids"][:, start:], cache, arguments)
        self._prefix_cache.store(token_ids, prompt.spans, lambda start, end: _states(cache, start, end))
        if self._lengths:
            longest = max(*self._lengths, len(token_ids))
            for layer, running in zip(_layers(cache), _layers(self._cache), strict=True):
                layer.keys = _stacked([running.keys, layer.keys], longest)
                layer.values = _stacked([running.values, layer.values], longest)
        self._cache = cache
        self._lengths.append(len(token_ids))
        self._positions.append(positions[..., -1:])
        return logits[0], start

    def advance(self, tokens: Sequence[int]) -> torch.Tensor:
        """Give each row its next token, and return the scores for the one after."""
        device = self._model.device
        self._lengths = [length + 1 for length in self._lengths]
        self._positions = [position + 1 for position in self._positions]
        to_go = torch.arange(max(self._lengths), 0, -1, device=device)
        mask = (to_go <= torch.tensor(self._lengths, device=device)[:, None]).long()
        arguments = {"attention_mask": mask, "position_ids": torch.cat(self._positions, dim=-2)}
        return self._forward(torch.tensor(tokens, device=device)[:, None], self._cache, arguments)

    def keep(self, rows: Sequence[int]) -> None:
        if len(rows) < len(self._lengths):
            self._lengths = [self._lengths[row] for row in rows]
            self._positions = [self._positions[row] for row in rows]
            kept = (list(rows), slice(None), slice(-max(self._lengths, default=1), None))
            for layer in _layers(self._cache):
                layer.keys, layer.values = layer.keys[kept], layer.values[kept]

    def _forward(self, token_ids: torch.Tensor, cache: DynamicCache, arguments: dict[str, Any]) -> torch.Tensor:
        inputs = self._model.prepare_inputs_for_generation(
            token_ids, cache=cache, use_cache=True, logits_to_keep=1, **arguments
        )
        logits: torch.Tensor = self._model(**inputs, return_dict=True).logits
        return logits[:, -1]
