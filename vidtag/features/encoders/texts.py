"""Embed texts in the same space as SigLIP's pictures, and remember each on disk."""

import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from vidtag.features.encoders import sessions, store
from vidtag.features.encoders.published import PUBLISHED, TEXT_TOKENS
from vidtag.files import replacing

log = logging.getLogger(__name__)

WIDTH = PUBLISHED["siglip"].width
END = 1  # the token that ends a text and also pads it
LONGEST_CHARACTERS = 10_000  # far more than the tokens can hold
MANY_TEXTS = 100


def embed_texts(texts: Sequence[str], weights: Path | None = None) -> np.ndarray:
    """Return (texts, 768) unit vectors. Case and punctuation do not count, nor tokens after the 63rd."""
    memory = store.prepare("siglip", weights) / "remembered"
    texts = [text.strip()[:LONGEST_CHARACTERS].encode(errors="ignore").decode() for text in texts]
    paths = {text: memory / xxhash.xxh3_128_hexdigest(text.encode()) for text in texts}
    known = {text: vector for text, path in paths.items() if (vector := _recall(path)) is not None}
    if new := [text for text in paths if text not in known]:
        for text, vector in zip(new, _compute(new), strict=True):
            known[text] = vector
            _remember(paths[text], vector)
    return np.array([known[text] for text in texts], np.float32).reshape(-1, WIDTH)


def tokenize(texts: Sequence[str]) -> np.ndarray:
    """Return (texts, 64) token ids. SigLIP's tokenizer lowers the case and drops punctuation."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(store.sound_file("siglip", "tokenizer.json")).compile()
    ids = np.full((len(texts), TEXT_TOKENS), END, np.int64)
    for row, text in zip(ids, texts, strict=True):
        tokens = tokenizer.encode(text).ids[: TEXT_TOKENS - 1]
        row[: len(tokens)] = tokens
    return ids


def _compute(texts: Sequence[str]) -> Iterator[np.ndarray]:
    if len(texts) >= MANY_TEXTS:
        log.info("Reading %d new phrases with SigLIP. They are remembered for next time.", len(texts))
    session = sessions.open_graph(store.sound_file("siglip", "text.onnx"))
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        yield from pool.map(lambda ids: session.run(None, {"ids": ids})[0].ravel(), tokenize(texts))


def _recall(path: Path) -> np.ndarray | None:
    with suppress(OSError, ValueError):
        vector = np.frombuffer(path.read_bytes(), np.float32).reshape(WIDTH)
        if np.abs(vector).max() <= 1 and abs(vector @ vector - 1) < 1e-5:
            return vector
    return None


def _remember(path: Path, vector: np.ndarray) -> None:
    with suppress(OSError):  # a read-only folder costs time, nothing else
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(vector.tobytes())
