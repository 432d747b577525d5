"""The real weights, against the float32 outputs of Hugging Face `transformers`.

transformers_outputs.npz was made with transformers 5.27, from PICTURE (normalised, not
resized; LARGER_PICTURE for the large SigLIP 2), SOUND (not padded) and its own texts (in lower case for
SigLIP 2).
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from vidtag.errors import VidtagError
from vidtag.features import Encoder, sound
from vidtag.features.encoders import architectures, converted, sources, texts
from vidtag.features.encoders.published import PUBLISHED

REFERENCE = dict(np.load(Path(__file__).with_name("transformers_outputs.npz")))
PICTURE = np.ascontiguousarray(skimage.data.astronaut()[:448:2, 32:480:2])
LARGER_PICTURE = np.ascontiguousarray(skimage.data.astronaut()[::2, ::2])
TIMES = np.arange(32_000) / 16_000
SOUND = 0.3 * np.sin(2 * np.pi * (200 + 1500 * TIMES) * TIMES) * (TIMES % 0.5 < 0.3)
SOUND = (SOUND + 0.02 * np.sin(2 * np.pi * 5000 * TIMES)).astype(np.float32)


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def published(monkeypatch, kept):
    """Return a function from a name to the encoder with its real weights."""
    monkeypatch.setenv("VIDTAG_ENCODERS", str(kept))

    def encoder(name):
        try:
            files = sources.download(PUBLISHED[name])
        except VidtagError as error:
            pytest.skip(f"needs the real weights: {error}")
        return Encoder(name, PUBLISHED[name].digest, files[0].parent)

    return encoder


def cosine(vectors, name):
    """Return the least cosine of unit vectors to their references, which `pytest -s` also shows."""
    least = np.min(np.vecdot(vectors, REFERENCE[name]) / np.linalg.norm(REFERENCE[name], axis=-1))
    print(f"{name}: {least:.6f}")
    return least


@pytest.mark.parametrize("name", ["siglip", "siglip2", "dinov2"])
def test_float32_matches_the_reference(published, kept, name):
    encoder, folder = published(name), kept / "float32"
    folder.mkdir()

    def session(part):
        return converted.open_graph(folder / f"{part}.onnx")

    try:
        files = sources.in_folder(encoder.published, encoder.weights)
        architectures.convert(encoder.published, files, folder, exact=True)
        assert cosine(session("image").run(None, {"picture": PICTURE})[0].ravel(), f"{name}_image") > 0.9999
        if embed := {"siglip": texts.embed_unigram, "siglip2": texts.embed_bpe}.get(name):
            assert (
                cosine(embed(REFERENCE[f"{name}_texts"].tolist(), folder, session), f"{name}_text") > 0.9998
            )
    finally:
        shutil.rmtree(folder)


@pytest.mark.parametrize(("name", "least"), [("siglip", 0.985), ("siglip2", 0.985), ("dinov2", 0.995)])
def test_int8_pictures_are_close(published, name, least):
    encoder = published(name)
    assert cosine(encoder.embed_picture(PICTURE), f"{name}_image") > least
    for level in (0, 255):
        blank = encoder.embed_picture(np.full((48, 64, 3), level, np.uint8))
        assert np.linalg.norm(blank) == pytest.approx(1)


@pytest.mark.parametrize(("name", "ids"), [("siglip", texts.unigram_ids), ("siglip2", texts.bpe_ids)])
def test_int8_texts_are_close_and_find_the_picture(published, name, ids):
    encoder, words = published(name), REFERENCE[f"{name}_texts"].tolist()
    vectors = encoder.embed_texts(words)
    np.testing.assert_array_equal(ids(words, encoder.folder), REFERENCE[f"{name}_ids"])
    assert cosine(vectors, f"{name}_text") > 0.998
    astronaut, *others = vectors @ encoder.embed_picture(PICTURE)
    assert astronaut > max(others) + 0.03


def test_the_large_encoder_is_close():
    encoder = Encoder("siglip2-large", PUBLISHED["siglip2-large"].digest)
    if not encoder.is_converted:
        pytest.skip("too large to download for a test")
    assert cosine(encoder.embed_picture(LARGER_PICTURE), "siglip2-large_image") > 0.995
    assert cosine(encoder.embed_texts(REFERENCE["siglip2_texts"].tolist()), "siglip2-large_text") > 0.998


def test_sound_matches_the_reference(published):
    np.testing.assert_allclose(
        sound.embed(SOUND, published("sound")), REFERENCE["sound"], atol=0.005, rtol=0.002
    )
