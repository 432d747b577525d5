"""The real weights, against the float32 outputs of Hugging Face `transformers` in data/encoders.npz."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from vidtag import features
from vidtag.errors import VidtagError
from vidtag.features.encoders import architectures, converted, sources, tokens
from vidtag.features.encoders.published import PUBLISHED

REFERENCE = dict(np.load(Path(__file__).parents[1] / "data" / "encoders.npz"))
PICTURE = np.ascontiguousarray(skimage.data.astronaut()[:448:2, 32:480:2])


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def published(monkeypatch, kept):
    """Return a function that puts an encoder's real weights in force and returns their files."""

    def use(name):
        try:
            files = sources.download(PUBLISHED[name])
        except VidtagError as error:
            pytest.skip(f"needs the real weights: {error}")
        monkeypatch.setenv("VIDTAG_WEIGHTS", str(files[0].parent))
        monkeypatch.setenv("VIDTAG_ENCODERS", str(kept))
        return files

    return use


def cosine(vectors, name):
    """Return the least cosine of unit vectors to their references, which `pytest -s` also shows."""
    least = np.min(np.vecdot(vectors, REFERENCE[name]) / np.linalg.norm(REFERENCE[name], axis=-1))
    print(f"{name}: {least:.6f}")
    return least


@pytest.mark.parametrize("name", ["siglip", "dinov2"])
def test_float32_matches_the_reference(published, tmp_path, name):
    architectures.convert(PUBLISHED[name], published(name), tmp_path, exact=True)
    image = converted.open_graph(tmp_path / "image.onnx").run(None, {"picture": PICTURE})[0]
    assert cosine(image.ravel(), f"{name}_image") > 0.9999
    if name == "siglip":
        text = converted.open_graph(tmp_path / "text.onnx")
        vectors = [text.run(None, {"ids": ids})[0].ravel() for ids in REFERENCE["siglip_ids"]]
        assert cosine(vectors, "siglip_text") > 0.9999
        del text
    for path in tmp_path.glob("*.data"):  # 750 MB, which pytest would keep
        path.unlink()


@pytest.mark.parametrize(("name", "least"), [("siglip", 0.985), ("dinov2", 0.995)])
def test_int8_pictures_are_close(published, name, least):
    published(name)
    vector = features.describe(PICTURE, [name])
    assert cosine(vector, f"{name}_image") > least
    assert features.fingerprint([name]).endswith(PUBLISHED[name].digest)


def test_int8_texts_are_close_and_find_the_picture(published):
    published("siglip")
    words = REFERENCE["texts"].tolist()
    np.testing.assert_array_equal(
        tokens.unigram_ids(words, features.choose("siglip").words.folder), REFERENCE["siglip_ids"]
    )
    vectors = features.embed_texts(words)
    assert cosine(vectors, "siglip_text") > 0.998
    astronaut, *others = vectors @ features.describe(PICTURE, ["siglip"])
    assert astronaut > max(others) + 0.03


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_picture_has_a_direction(published, level):
    published("siglip")
    vector = features.describe(np.full((48, 64, 3), level, np.uint8), ["siglip"])
    assert np.linalg.norm(vector) == pytest.approx(1)
