"""WordLlama: a table of token vectors that are simply averaged, and so thousands of passages a second."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from contextsync.errors import ContextSyncError
from contextsync.library.fulltext.index_text import split_humps

_PASSAGE_WORDS, _STRIDE_WORDS, _MOST_PASSAGES = 60, 45, 40
_MOST_CHARACTERS = 1500


class StaticModel:
    def __init__(self) -> None:
        # Its files are read directly: importing the package would set up logging, and loading might download.
        if not (package := find_spec("wordllama")) or not package.origin:
            raise ContextSyncError("The model wordllama is missing. Run `pip install wordllama`, or choose another.")
        folder = Path(package.origin).parent
        self._table = load_file(folder / "weights" / "l2_supercat_256.safetensors")["embedding.weight"]
        tokenizer = Tokenizer.from_file(folder / "tokenizers" / "l2_supercat_tokenizer_config.json")
        tokenizer.truncation = tokenizer.padding = None
        self._tokenizer = tokenizer.compile()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        prepared = (split_humps.__wrapped__(text[:_MOST_CHARACTERS]).lower() for text in texts)
        tokens = (self._tokenizer.encode(text, add_special_tokens=False).ids or [0] for text in prepared)
        return np.array([self._table[ids].mean(axis=0, dtype=np.float32) for ids in tokens])

    def passages(self, text: str) -> list[str]:
        """An average over a long turn says little, so overlapping parts each get a vector."""
        words = text.split()
        starts = range(0, max(len(words) - _PASSAGE_WORDS + _STRIDE_WORDS, 1), _STRIDE_WORDS)
        return [" ".join(words[start : start + _PASSAGE_WORDS]) for start in starts[:_MOST_PASSAGES]]


static_model = cache(StaticModel)
