"""Pretrained encoders. An `Encoder` names its weights, and fetches, converts and loads them when needed."""

import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from vidtag.errors import VidtagError
from vidtag.features.encoders import converted, sources
from vidtag.features.encoders.published import PUBLISHED, Published, Words
from vidtag.features.encoders.texts import Unreadable, embed_bpe, embed_unigram
from vidtag.store import Store

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

log = logging.getLogger(__name__)

LONGEST_CHARACTERS = 10_000  # far more than a text's tokens can hold
MANY_TEXTS = 200

_loading = threading.Lock()


@dataclass(frozen=True)
class Encoder:
    """One set of weights of a registered encoder. It is small when pickled, and safe from any thread."""

    name: str
    digest: str
    """Of the weights' content."""
    weights: Path | None = field(default=None, compare=False)
    """A folder to look in, should the weights have to be converted."""
    provider: str = converted.CPU
    """ONNX Runtime's execution provider."""

    @classmethod
    def in_folder(cls, name: str, weights: Path) -> Encoder | None:
        """The encoder of this kind that a folder holds, if any."""
        files = sources.in_folder(PUBLISHED[name], weights)
        return cls(name, sources.remembered_digest(files), weights) if files else None

    @classmethod
    def usual(cls, name: str) -> Encoder:
        """The published weights or, if only the user's own have been converted here, the latest of those."""
        published = cls(name, PUBLISHED[name].digest)
        own = list(converted.root().glob(f"{cls(name, '*').fingerprint}/{converted.CHECKSUMS}"))
        if published.is_converted or not own:
            return published
        latest = max(own, key=os.path.getmtime).parent
        _warn_not_published(PUBLISHED[name].title, latest)
        return cls(name, latest.name.rpartition("-")[2])

    @property
    def published(self) -> Published:
        return PUBLISHED[self.name]

    @property
    def fingerprint(self) -> str:
        """Equal on any two machines where the vectors mean the same."""
        return f"{self.name}-v{self.published.version}-{self.digest}"

    @property
    def width(self) -> int:
        return self.published.width

    @property
    def prompts(self) -> tuple[str, ...]:
        return self._words.prompts

    @property
    def scale(self) -> float:
        return self._words.scale

    @property
    def even_odds(self) -> float:
        return self._words.even_odds

    @property
    def folder(self) -> Path:
        """Where this machine keeps the encoder once it is converted."""
        return converted.root() / self.fingerprint

    @property
    def is_converted(self) -> bool:
        return converted.is_complete(self.folder)

    def prepare(self, *parts: str) -> None:
        """Download and convert the encoder, unless it is here and intact, or its files that begin so are."""
        if not converted.is_intact(self.folder, parts or (self.published.medium,)):
            converted.convert(self.published, self._source_files, self.folder)

    def session(self, part: str = "image") -> InferenceSession:
        """One of the encoder's graphs, which stays loaded in this process."""
        with _loading:
            return _session(self, part, self.folder)

    def load_words(self) -> None:
        """Load the text half now, so that the first text does not wait for it."""
        self.session({"BPE": "texts", "Unigram": "text"}[self._words.tokenizer])

    def embed_picture(self, picture: np.ndarray) -> np.ndarray:
        """The unit vector of an (h, w, 3) RGB uint8 picture of any size."""
        import cv2

        session = self.session()
        side = session.get_inputs()[0].shape[0]
        interpolation = cv2.INTER_AREA if max(picture.shape[:2]) >= side else cv2.INTER_CUBIC
        square = cv2.resize(picture, (side, side), interpolation=interpolation)
        return session.run(None, {"picture": square})[0].ravel()

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, width) unit vectors. Case does not count, nor tokens after the 63rd."""
        if isinstance(texts, str):
            raise VidtagError(f"Give a list of texts, as in [{texts!r}].")
        texts = [text.strip()[:LONGEST_CHARACTERS].encode(errors="ignore").decode() for text in texts]
        keys = {text: (xxhash.xxh3_128_hexdigest(text.encode()), "text", self.fingerprint) for text in texts}
        store = Store()
        known = {text: data for text, data in zip(keys, store.get(list(keys.values())), strict=True) if data}
        if new := [text for text in keys if text not in known]:
            known |= {text: vector.tobytes() for text, vector in zip(new, self._embed_new(new), strict=True)}
            store.put({keys[text]: known[text] for text in new})
        return np.array([np.frombuffer(known[text], np.float32) for text in texts], np.float32).reshape(
            -1, self.width
        )

    def _embed_new(self, texts: Sequence[str]) -> np.ndarray:
        embed = {"BPE": embed_bpe, "Unigram": embed_unigram}[self._words.tokenizer]
        self.prepare("text", "tokenizer")
        if len(texts) >= MANY_TEXTS:
            log.info("Reading %d new phrases. They are remembered for next time.", len(texts))
        try:
            return embed(texts, self.folder, self.session)
        except Unreadable:
            converted.convert(self.published, self._source_files, self.folder, force=True)
            return embed(texts, self.folder, self.session)

    @property
    def _words(self) -> Words:
        if self.published.words is None:
            raise VidtagError(f"{self.published.title} does not read words.")
        return self.published.words

    def _source_files(self) -> list[Path]:
        for folder in self.weights, weights_folder(None):  # the second is a cluster worker's own
            files = sources.in_folder(self.published, folder) if folder and folder.is_dir() else []
            if files and sources.remembered_digest(files) == self.digest:
                return files
        if self.digest != self.published.digest:
            raise VidtagError(
                f"This needs other encoder weights than the published ones: your own {self.published.title} "
                f"({self.fingerprint}). Name its folder with --weights."
            )
        return sources.download(self.published)


def weights_folder(named: str | os.PathLike | None) -> Path | None:
    """The folder that `--weights` names or, failing that, the user's VIDTAG_WEIGHTS."""
    named = named or os.environ.get("VIDTAG_WEIGHTS")
    return Path(named).expanduser().absolute() if named else None


@lru_cache(maxsize=8)
def _session(encoder: Encoder, part: str, folder: Path) -> InferenceSession:
    encoder.prepare(part)
    return converted.open_graph(folder / f"{part}.onnx", encoder.provider)


@cache
def _warn_not_published(title: str, folder: Path) -> None:
    log.warning(
        "Using the %s weights that --weights named earlier. To use the published ones, delete '%s'.",
        title,
        folder,
    )
