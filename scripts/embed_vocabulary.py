"""Embed the built-in vocabulary with each published encoder that reads words. Run it when either changes."""

from pathlib import Path

import numpy as np

from vidtag import features
from vidtag.decision import words
from vidtag.features.feature_set import WORD_ENCODERS

encoders = [features.choose(name).words for name in WORD_ENCODERS]
np.savez(
    Path(words.__file__).with_name(words.EMBEDDINGS),
    **{
        each.fingerprint: words.embed_words(each, words.everyday_words()).astype(np.float16)
        for each in encoders
    },
)
