"""Rewrite vidtag/vocabulary.npy. Run it after changing the vocabulary, the prompts or SigLIP's revision."""

from pathlib import Path

import numpy as np

from vidtag import names

if __name__ == "__main__":
    embeddings = names.embed_words(names.reference_words())
    np.save(Path(names.__file__).with_name(names.EMBEDDINGS), embeddings.astype(np.float16))
