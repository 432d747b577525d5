"""Embed texts in the same space as SigLIP's pictures, and remember each on disk."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from vidtag.atomic import replacing
from vidtag.features import store
from vidtag.features.published import PUBLISHED

WIDTH = PUBLISHED["siglip"].width
END = 1  # the token that ends a text and also pads it


def embed_texts(texts: Sequence[str], weights: Path | None = None) -> np.ndarray:
    """Return (texts, 768) unit vectors. Case and punctuation do not count, nor tokens after the 63rd."""
    memory = store.prepare("siglip", weights) / "remembered"
    texts = [text.encode(errors="replace").decode() for text in texts]
    paths = {text: memory / xxhash.xxh3_128_hexdigest(text.encode()) for text in texts}
    known = {text: vector for text, path in paths.items() if (vector := _recall(path)) is not None}
    if new := [text for text in paths if text not in known]:
        session = store.open_graph(store.sound_folder("siglip", "text") / "text.onnx", threads=1)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            vectors = pool.map(lambda ids: session.run(None, {"ids": ids})[0].ravel(), tokenize(new))
            for text, vector in zip(new, vectors, strict=True):
                known[text] = vector
                _remember(paths[text], vector)
    return np.array([known[text] for text in texts], np.float32).reshape(-1, WIDTH)


def logit_scale_and_bias(weights: Path | None = None) -> tuple[float, float]:
    """Return a and b such that SigLIP's logit for a picture and a text is a * cosine + b."""
    store.prepare("siglip", weights)
    scale, bias = json.loads((store.sound_folder("siglip", "logit") / "logit.json").read_bytes())
    return scale, bias


def tokenize(texts: Sequence[str]) -> np.ndarray:
    """Return (texts, 64) token ids."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(
        str(store.sound_folder("siglip", "tokenizer") / "tokenizer.json")
    ).compile()
    ids = np.full((len(texts), 64), END, np.int64)
    for row, text in zip(ids, texts, strict=True):
        tokens = tokenizer.encode(text).ids[:63]
        row[: len(tokens)] = tokens
    return ids


def _recall(path: Path) -> np.ndarray | None:
    with suppress(OSError, ValueError):
        vector = np.frombuffer(path.read_bytes(), np.float32).reshape(WIDTH)
        if abs(np.linalg.norm(vector.astype(float)) - 1) < 1e-5:
            return vector
    return None


def _remember(path: Path, vector: np.ndarray) -> None:
    with suppress(OSError):  # a read-only folder costs time, nothing else
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(vector.tobytes())
