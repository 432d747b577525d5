"""A model comes back whole, or is refused with its cause."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from made_up_videos import timeline
from safetensors.numpy import save_file

import vidtag
from vidtag import model_file
from vidtag.bags import Bag, Track
from vidtag.features import blocks

ROOT = Path(__file__).parent.parent
DATA = Path(__file__).parent / "data"


@given(
    facts=st.dictionaries(
        st.text(), st.lists(st.text(st.characters()) | st.floats(allow_nan=False) | st.none())
    ),
    stored=st.dictionaries(
        st.from_regex(r"[a-z.0-9]{1,9}", fullmatch=True),
        arrays(
            st.sampled_from([np.float16, np.float32, np.float64, np.int64, bool]), array_shapes(min_side=0)
        ),
    ),
)
def test_what_is_written_is_read(tmp_path_factory, facts, stored):
    path = tmp_path_factory.mktemp("model") / "m.vidtag"
    model_file.write(path, facts, stored)
    _, read_facts, read_arrays = model_file.read(path)
    assert read_facts == facts
    np.testing.assert_equal(read_arrays, stored)


@given(where=st.floats(0, 1, exclude_max=True), truncate=st.booleans())
def test_any_damage_is_refused(tmp_path_factory, model_path, where, truncate):
    content = bytearray(model_path.read_bytes())
    at = int(where**4 * len(content))  # mostly in the header
    content[at:] = b"" if truncate else bytes([content[at] ^ 0x11]) + content[at + 1 :]
    path = tmp_path_factory.mktemp("model") / "m.vidtag"
    path.write_bytes(content)
    with pytest.raises(vidtag.VidtagError):
        vidtag.load(path)


def test_tags_keep_their_spelling(model_path, tmp_path):
    tags = ["<script>", "=SUM(A1)", "Oma & Opa, 海", "caf\udce9"]
    replace(vidtag.load(model_path), tags=tags).save(tmp_path / "m.vidtag")
    assert vidtag.load(tmp_path / "m.vidtag").tags == tags


def test_foreign_files_are_refused_and_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "pickle.vidtag").write_bytes(pickle.dumps(Trap()))
    save_file({"weight": np.zeros(3)}, tmp_path / "other.vidtag")
    for name in ("pickle.vidtag", "other.vidtag"):
        with pytest.raises(vidtag.VidtagError, match="not a vidtag model"):
            vidtag.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_says_so(model_path, tmp_path, monkeypatch):
    model = vidtag.load(model_path)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        model.save(tmp_path / "m.vidtag")
    with pytest.raises(vidtag.VidtagError, match="newer vidtag"):
        vidtag.load(tmp_path / "m.vidtag")


@pytest.mark.parametrize("version", [0, 1])
def test_a_wrong_format_number_is_damage(model_path, tmp_path, version):
    content = model_path.read_bytes().replace(b'format\\": 2', b'format\\": %d' % version)
    (tmp_path / "m.vidtag").write_bytes(content)
    with pytest.raises(vidtag.VidtagError, match="damaged"):
        vidtag.load(tmp_path / "m.vidtag")


def test_a_version_1_model_gives_its_scores(tmp_path):
    """Never make these two files again: they stand for the models that users have."""
    model, expected = vidtag.load(DATA / "version1.vidtag"), np.load(DATA / "version1.npz")
    assert model.tags == ["astronaut", "cat", "coffee", "galaxies", "rocket"]
    vectors, keyframes = expected["bag"], timeline(len(expected["bag"]))
    tracks = {name: Track(vectors[:, block], keyframes) for name, block in blocks(model.features).items()}
    model.save(tmp_path / "again.vidtag")
    for each in (model, vidtag.load(tmp_path / "again.vidtag")):
        found = each.predict(Bag("ok", keyframes=keyframes, tracks=tracks))
        np.testing.assert_allclose(found.scores, expected["video"], rtol=1e-3)
        np.testing.assert_allclose(found.keyframes, expected["keyframes"], rtol=1e-3)
        assert (each.trained_on, each.figures) == (model.trained_on, model.figures)
    assert len(model.trained_on) == 24
    scores = model.tag(ROOT / "sample_videos" / "unseen.mp4").scores
    np.testing.assert_allclose(list(scores.values()), expected["unseen"], atol=0.02)


def test_a_version_2_model_gives_its_scores():
    """It was fitted to made-up tracks of every kind. Never make these two files again either."""
    stored = dict(np.load(DATA / "version2.npz"))
    expected = stored.pop("scores")
    tracks = {name: Track(x, timeline(len(x), 2 if name == "sound" else 1)) for name, x in stored.items()}
    found = vidtag.load(DATA / "version2.vidtag").predict(Bag("ok", keyframes=timeline(4), tracks=tracks))
    np.testing.assert_allclose(np.vstack([found.scores, found.keyframes]), expected, rtol=1e-3)


def test_the_sample_model_finds_the_tags_of_the_unseen_clip():
    result = vidtag.load(ROOT / "models" / "sample.vidtag").tag(ROOT / "sample_videos" / "unseen.mp4")
    assert [(each.tag, each.start, each.end) for each in result.segments] == [("rocket", 0, 2), ("cat", 4, 6)]
