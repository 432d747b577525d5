"""Tokenize texts, and run the text half of SigLIP or SigLIP 2 on them.

SigLIP 2 has 256,000 tokens. Loading its whole tokenizer takes a second and 400 MB, and its word vectors are
larger than the rest of the encoder. So both are stored in a form from which a text's own part can be read.
"""

import json
import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

LENGTH = 64  # SigLIP reads texts of exactly this many tokens
PAD, END = 0, 1  # SigLIP pads with its end token, SigLIP 2 with one of its own
UNIGRAM_FILE, BPE_FILE, WORD_VECTORS_FILE = "tokenizer.json", "tokenizer.npz", "words.table"
_SEPARATOR = "\ud800"  # no piece holds a lone surrogate

BATCH = 4  # texts

Sessions = Callable[[str], "InferenceSession"]


class Unreadable(ValueError):
    """A word vector is damaged, or this version of `tokenizers` cannot load the tokenizer."""


def embed_unigram(texts: Sequence[str], folder: Path, session: Sessions) -> np.ndarray:
    """SigLIP's (texts, width) unit vectors."""
    graph = session("text")
    return _on_threads(lambda ids: graph.run(None, {"ids": ids})[0][0], unigram_ids(texts, folder))


def embed_bpe(texts: Sequence[str], folder: Path, session: Sessions) -> np.ndarray:
    """SigLIP 2's (texts, width) unit vectors."""
    graph, ids = session("texts"), bpe_ids(texts, folder)
    numbers, rows = np.unique(ids, return_inverse=True)
    words = word_vectors(numbers.tolist(), graph.get_inputs()[0].shape[-1], folder)
    batches = np.split(rows.reshape(ids.shape), range(BATCH, len(ids), BATCH))
    return _on_threads(lambda batch: graph.run(None, {"words": words[batch]})[0][:, 0], batches)


def _on_threads(embed: Callable[[Any], np.ndarray], batches: Iterable) -> np.ndarray:
    with ThreadPoolExecutor(min(8, os.process_cpu_count() or 1)) as pool:
        return np.vstack(list(pool.map(embed, batches)))


def save_unigram(source: Path, folder: Path) -> None:
    """Copy SigLIP's tokenizer. Raises ValueError if it cannot be used."""
    definition = source.read_text("utf-8")
    _load(definition)
    (folder / UNIGRAM_FILE).write_text(definition, "utf-8")


def unigram_ids(texts: Sequence[str], folder: Path) -> np.ndarray:
    """Return SigLIP's (texts, 64) token ids. Its tokenizer lowers the case and drops punctuation."""
    encode = _load((folder / UNIGRAM_FILE).read_text("utf-8"))
    return _padded((encode(text)[: LENGTH - 1] for text in texts), END)


def save_bpe(source: Path, folder: Path) -> None:
    """Store SigLIP 2's tokenizer as arrays. Raises ValueError if it cannot be used."""
    definition = json.loads(source.read_bytes())
    ids, merges = definition["model"].pop("vocab"), definition["model"].pop("merges")
    pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in merges)
    definition |= {"padding": None, "truncation": None, "post_processor": None}
    np.savez(
        folder / BPE_FILE,
        definition=json.dumps(definition).encode(),
        pieces=np.frombuffer(_SEPARATOR.join(sorted(ids, key=ids.get)).encode(errors="surrogatepass"), "u1"),
        merges=np.array([(ids[a], ids[b], ids[a + b]) for a, b in pairs], np.int32).reshape(-1, 3),
    )
    bpe_ids(["a test"], folder)


def bpe_ids(texts: Sequence[str], folder: Path) -> np.ndarray:
    """Return SigLIP 2's (texts, 64) token ids. The case is lowered, as in training.

    Merging only ever makes pieces that occur in the text, so a tokenizer of those alone gives the same ids.
    """
    with np.load(folder / BPE_FILE) as stored:
        definition, merges = json.loads(stored["definition"].item()), stored["merges"]
        pieces = stored["pieces"].tobytes().decode(errors="surrogatepass").split(_SEPARATOR)
    texts = [text.lower() for text in texts]
    longest = max(map(len, pieces))
    tails = {text[start : start + longest].replace(" ", "▁") for text in texts for start in range(len(text))}
    wanted = {tail[:end] for tail in tails for end in range(1, len(tail) + 1)}
    wanted.update(piece for byte in range(256) for piece in (chr(byte), f"<0x{byte:02X}>"))
    wanted.update(token["content"] for token in definition["added_tokens"])
    needed = np.fromiter(map(wanted.__contains__, pieces), bool, len(pieces))
    definition["model"] |= {
        "vocab": {pieces[number]: number for number in np.flatnonzero(needed).tolist()},
        "merges": [[pieces[a], pieces[b]] for a, b, _ in merges[needed[merges].all(axis=1)].tolist()],
    }
    encode = _load(json.dumps(definition))
    return _padded(([*encode(text)[: LENGTH - 1], END] for text in texts), PAD)


def save_word_vectors(parts: Iterable[np.ndarray], folder: Path) -> None:
    """Write a row for each token: its vector in int8, the step, and a checksum of both."""
    with (folder / WORD_VECTORS_FILE).open("wb") as file:
        for vectors in parts:
            rows = np.empty(len(vectors), _row_type(vectors.shape[1]))
            rows["step"] = np.abs(vectors).max(axis=1).clip(1e-12) / 127
            steps = rows["step"][:, None]
            rows["values"] = np.rint(vectors / steps)
            rows["checksum"] = _checksums(rows)
            rows.tofile(file)


def word_vectors(numbers: Sequence[int], width: int, folder: Path) -> np.ndarray:
    """Read the vectors of these tokens alone."""
    row_type, content = _row_type(width), bytearray()
    try:
        with (folder / WORD_VECTORS_FILE).open("rb", buffering=0) as file:
            for number in numbers:
                file.seek(number * row_type.itemsize)
                content += file.read(row_type.itemsize)
        rows = np.frombuffer(content, row_type, len(numbers))
    except (OSError, ValueError) as error:
        raise Unreadable from error
    if not np.array_equal(rows["checksum"], _checksums(rows)):
        raise Unreadable
    return rows["values"] * rows["step"][:, None]


def _padded(ids: Iterable[list[int]], padding: int) -> np.ndarray:
    return np.array([row + [padding] * (LENGTH - len(row)) for row in ids], np.int64)


def _row_type(width: int) -> np.dtype:
    return np.dtype([("checksum", "<u4"), ("step", "<f4"), ("values", "i1", width)])


def _checksums(rows: np.ndarray) -> list[int]:
    return [zlib.crc32(row[4:]) for row in rows.view("u1").reshape(len(rows), -1)]


def _load(definition: str) -> Callable[[str], list[int]]:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_str(definition)
        ready: Any = getattr(tokenizer, "compile", lambda: tokenizer)()  # a step that tokenizers 1.0 added
    except Exception as error:  # before 1.0, tokenizers raises no narrower class
        raise Unreadable(f"tokenizer.json is not a tokenizer ({error})") from error
    return lambda text: ready.encode(text).ids
