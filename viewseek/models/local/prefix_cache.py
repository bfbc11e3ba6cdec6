"""Keys and values of earlier prompts, in blocks, bounded in bytes."""

import hashlib
from collections.abc import Callable, Sequence

import torch
from cachetools import LRUCache

from viewseek.models.local.prompt import ImageSpan

_BLOCK_TOKENS = 16


class PrefixCache:
    """Tensors are [layer, key or value, head, token, channel]."""

    def __init__(self, capacity_bytes: int) -> None:
        self._blocks: LRUCache[bytes, torch.Tensor] = LRUCache(capacity_bytes, lambda block: block.nbytes)

    @property
    def size_bytes(self) -> int:
        return int(self._blocks.currsize)

    def longest(self, token_ids: Sequence[int], spans: Sequence[ImageSpan]) -> torch.Tensor | None:
        """It leaves the last token to compute, and never ends inside an image, whose tokens may attend forward."""
        blocks = []
        for key in _block_keys(token_ids, spans):
            if key not in self._blocks:
                break
            blocks.append(self._blocks[key])
        length = min(len(blocks) * _BLOCK_TOKENS, len(token_ids) - 1)
        length = next((span.start for span in spans if span.start < length < span.end), length)
        return torch.cat(blocks, dim=-2)[..., :length, :] if length else None

    def store(
        self, token_ids: Sequence[int], spans: Sequence[ImageSpan], copy_tokens: Callable[[int, int], torch.Tensor]
    ) -> None:
        keys = _block_keys(token_ids, spans) if self._blocks.maxsize else []
        # Last block first, so that a prompt's beginning, which the rest is useless without, is dropped last.
        for index, key in reversed(list(enumerate(keys))):
            if self._blocks.get(key) is None:
                block = copy_tokens(index * _BLOCK_TOKENS, (index + 1) * _BLOCK_TOKENS)
                if block.nbytes <= self._blocks.maxsize:
                    self._blocks[key] = block


def _block_keys(token_ids: Sequence[int], spans: Sequence[ImageSpan]) -> list[bytes]:
    """Each names all that comes before it too. Images look alike as tokens, so their names are part of it."""
    chain, keys = hashlib.sha256(), []
    for end in range(_BLOCK_TOKENS, len(token_ids) + 1, _BLOCK_TOKENS):
        names = [span.name for span in spans if end - _BLOCK_TOKENS <= span.start < end]
        chain.update(repr((list(token_ids[end - _BLOCK_TOKENS : end]), names)).encode())
        keys.append(chain.digest())
    return keys
