"""Judge how well a passage answers a query, with a small BERT that reads both at once.

It runs in NumPy, straight from the safetensors file that such models are published as.
"""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from contextsync.errors import ContextSyncError
from contextsync.search.semantic import models
from contextsync.search.semantic.choice import RERANKER
from contextsync.search.semantic.models import Matrix

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_MOST_QUERY_TOKENS = 64
_MOST_TOKENS = 192


class CrossEncoder:
    def __init__(self, folder: Path) -> None:
        config, tokenizer, weights = (folder / name for name in _FILES)
        try:
            shape = json.loads(config.read_bytes())
            self._layers, self._heads = shape["num_hidden_layers"], shape["num_attention_heads"]
            self._epsilon = shape["layer_norm_eps"]
            self._tokenizer = Tokenizer.from_file(tokenizer).compile()
            self._weights: dict[str, Matrix] = load_file(weights)
        except Exception as error:
            raise ContextSyncError("The reranker is missing or damaged. Run `contextsync embed --rerank`.") from error

    def score(self, query: str, passage: str) -> float:
        """Return the model's logit: about -11 for an unrelated passage, and above 0 for an answer."""
        first, second = (self._tokenizer.encode(text).ids for text in (query, passage))
        separator = first[-1]
        first = [*first[:-1][:_MOST_QUERY_TOKENS], separator]
        second = [*second[1:-1][: _MOST_TOKENS - len(first)], separator]
        states = self._embedded(first + second, [0] * len(first) + [1] * len(second))
        for layer in range(self._layers):
            # Only the first token is classified, so the last layer computes no others.
            wanted = states[:1] if layer == self._layers - 1 else states
            states = self._layer(f"bert.encoder.layer.{layer}", wanted, states)
        return float(self._dense("classifier", np.tanh(self._dense("bert.pooler.dense", states)))[0, 0])

    def _embedded(self, ids: list[int], segments: list[int]) -> Matrix:
        words, places, kinds = (
            self._weights[f"bert.embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        return self._normed("bert.embeddings.LayerNorm", words[ids] + places[: len(ids)] + kinds[segments])

    def _layer(self, name: str, wanted: Matrix, states: Matrix) -> Matrix:
        attended = self._dense(f"{name}.attention.output.dense", self._attention(name, wanted, states))
        attended = self._normed(f"{name}.attention.output.LayerNorm", wanted + attended)
        widened = _gelu(self._dense(f"{name}.intermediate.dense", attended))
        return self._normed(f"{name}.output.LayerNorm", attended + self._dense(f"{name}.output.dense", widened))

    def _attention(self, name: str, wanted: Matrix, states: Matrix) -> Matrix:
        queries, keys, values = (
            self._dense(f"{name}.attention.self.{part}", rows).reshape(len(rows), self._heads, -1).swapaxes(0, 1)
            for part, rows in (("query", wanted), ("key", states), ("value", states))
        )
        affinity = (queries * queries.shape[-1] ** -0.5) @ keys.swapaxes(1, 2)
        shares = np.exp(affinity - affinity.max(axis=-1, keepdims=True))
        mixed: Matrix = shares @ values / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(wanted.shape)

    def _dense(self, name: str, rows: Matrix) -> Matrix:
        return rows @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normed(self, name: str, rows: Matrix) -> Matrix:
        centred = rows - rows.mean(axis=-1, keepdims=True)
        scaled: Matrix = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._epsilon)
        return scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


@lru_cache(maxsize=1)
def reranker(cache: Path) -> CrossEncoder:
    return CrossEncoder(models.folder_of(RERANKER, cache))


def download(cache: Path) -> None:
    """Fetch the reranker from the hub, unless a sound copy is here."""
    with suppress(ContextSyncError):
        reranker(cache)
        return
    folder = models.folder_of(RERANKER, cache)
    if failure := models.fetch(RERANKER, _FILES, folder):
        raise ContextSyncError(
            f"Cannot download {RERANKER} ({failure}). Check your connection, "
            f"or put its {', '.join(_FILES)} in {folder}."
        )
    reranker(cache)


def _gelu(x: Matrix) -> Matrix:
    """The usual tanh form, as NumPy has no erf."""
    activated: Matrix = 0.5 * x * (1 + np.tanh(x * (0.7978845608 + 0.0356774081 * x * x)))
    return activated
