"""Which encoders a choice of features gets, and that it keeps them."""

import os
import pickle
import shutil
from dataclasses import replace

import films
import numpy as np
import pytest
import tiny_encoder

import vidtag
from vidtag import features
from vidtag.errors import VidtagError
from vidtag.extraction.batch import extract
from vidtag.features.encoders import sources
from vidtag.features.encoders.published import PUBLISHED

CLASSIC = ("moments", "histogram", "tamura")
PICTURE = films.backdrop("red", (40, 30))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Weights folders: two SigLIP 2 that differ, and one SigLIP."""
    root = tmp_path_factory.mktemp("weights")
    return {
        "a": tiny_encoder.write_siglip2(root / "a"),
        "b": tiny_encoder.write_siglip2(root / "b", seed=1),
        "old": tiny_encoder.write_siglip(root / "old"),
    }


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    """An offline machine with nothing converted. Lists what it was asked to download."""
    asked = []

    def download(encoder):
        asked.append(encoder.title)
        raise sources.unusable(encoder, "There is no network.")

    monkeypatch.setattr(sources, "download", download)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("VIDTAG_ENCODERS", str(tmp_path / "converted"))
    monkeypatch.delenv("VIDTAG_WEIGHTS", raising=False)
    return asked


def test_the_default_is_every_track_and_choosing_downloads_nothing(downloads):
    chosen = features.choose()
    assert chosen.names == (*CLASSIC, "siglip2", "motion", "sound", "closeups", "trajectory")
    assert chosen.word_tracks == features.for_words().names == ("siglip2", "closeups")
    assert features.choose("classic").prepare().names == CLASSIC
    assert downloads == []


def test_the_fingerprints_that_released_models_record_are_unchanged():
    recorded = {name: f"{name}-v1" for name in CLASSIC} | {
        "siglip": "siglip-v3-55be10a0876fc9f9",
        "dinov2": "dinov2-v3-4a6b7c7cdf7e45fa",
    }
    assert features.choose("classic+siglip+dinov2").fingerprints == recorded
    assert features.restore(recorded).fingerprints == recorded


def test_other_weights_named_meanwhile_do_not_change_a_models_tags(library, folders):
    model = vidtag.train(library, "tags.csv", features="siglip2", weights=folders["a"], jobs=1)
    video = library / "red-blue.mp4"
    expected = model.tag(video, weights=folders["a"], cache=False).scores
    results = model.tag_all(video, cache=False)
    vidtag.from_words("dog", weights=folders["b"])
    assert next(results).scores == expected
    assert "VIDTAG_WEIGHTS" not in os.environ


def test_fingerprints_alone_find_the_converted_encoder(folders, tmp_path, monkeypatch):
    copy = shutil.copytree(folders["a"], tmp_path / "copy")
    first, second = (features.choose("siglip2+closeups", folder) for folder in (copy, folders["b"]))
    shutil.rmtree(copy)
    monkeypatch.setenv("VIDTAG_WEIGHTS", str(folders["b"]))
    restored = pickle.loads(pickle.dumps(features.restore(first.fingerprints)))
    vectors = [each.describe(PICTURE)["siglip2"] for each in (restored, first, second)]
    assert vectors[0] @ vectors[1] == pytest.approx(1)
    assert vectors[0] @ vectors[2] < 0.5
    assert first.fingerprints["closeups"] != second.fingerprints["closeups"]
    assert features.restore(first.only(["closeups"]).fingerprints).words == first.words


def test_a_model_refuses_other_weights_and_asks_for_its_own(folders, tmp_path):
    fingerprints = features.choose("siglip2", folders["a"]).fingerprints
    with pytest.raises(VidtagError, match="other encoder weights"):
        features.restore(fingerprints, folders["b"])
    shutil.rmtree(tmp_path / "converted")
    with pytest.raises(VidtagError, match="Name its folder with --weights"):
        features.restore(fingerprints).prepare()
    assert features.restore(fingerprints, folders["a"]).prepare().words.is_converted


@pytest.mark.parametrize(
    "fingerprints",
    [{"moments": "moments-v0"}, {"siglip": "siglip-v2-55be"}, {"siglip": "other"}, {"smell": "smell-v1"},
     {"siglip": "siglip-v3-../../elsewhere"}, {"siglip": "dinov2-v3-4a6b7c7cdf7e45fa"},
     {"closeups": "closeups-v1"}],
)  # fmt: skip
def test_a_model_of_features_that_do_not_exist_is_refused(fingerprints):
    with pytest.raises(VidtagError, match="The model"):
        features.restore(fingerprints)


@pytest.mark.parametrize(("folder", "name"), [("old", "siglip"), ("a", "siglip2")])
def test_the_default_encoder_is_the_one_that_the_folder_holds(folders, downloads, folder, name):
    chosen = features.choose(None, folders[folder]).prepare(lambda: False)
    assert chosen.word_tracks == features.for_words(folders[folder]).names == (name, "closeups")
    assert downloads == []


def test_the_large_encoder_is_used_where_it_is_named_or_the_only_one_in_the_folder(tmp_path, downloads):
    large = tiny_encoder.write_siglip2(tmp_path / "both" / "large", width=1024)
    tiny_encoder.write_siglip2(tmp_path / "both" / "base")
    assert features.for_words(tmp_path / "both").names == ("siglip2", "closeups")
    for chosen in (features.for_words(large), features.choose("siglip2-large+closeups", tmp_path / "both")):
        restored = features.restore(chosen.fingerprints)
        assert restored.word_tracks == ("siglip2-large", "closeups")
        assert restored.describe(PICTURE)["siglip2-large"].shape == (1024,)
        assert restored.encoders["closeups"].embed_texts(["a cat"]).shape == (1, 1024)
    assert downloads == []


def test_offline_a_siglip_that_was_named_once_is_still_the_default(folders, caplog):
    named = features.choose("siglip", folders["old"])
    assert features.choose().words == features.for_words().words == named.words
    assert "Going on with SigLIP," in caplog.text
    with pytest.raises(VidtagError, match="no network"):
        features.choose("siglip2").prepare()


def test_without_its_encoder_sound_is_left_out_unless_it_was_named(folders, downloads, caplog):
    assert features.choose(None, folders["a"]).prepare().timeline_names == (
        "motion",
        "closeups",
        "trajectory",
    )
    assert downloads == ["Whisper"]
    assert "Going on without sound" in caplog.text
    with pytest.raises(VidtagError, match="whisper-tiny"):
        features.choose("siglip2+sound", folders["a"]).prepare()


def test_the_sound_encoder_can_be_named_later_in_a_folder_of_its_own(folders, tmp_path, downloads):
    first = features.choose(None, folders["a"])
    later = features.choose(None, tiny_encoder.write_whisper(tmp_path / "whisper")).prepare()
    assert (later.names, later.words, downloads) == (first.names, first.words, [])


def test_a_damaged_encoder_is_repaired_before_any_video_is_read(folders, original_library, caplog):
    chosen = features.choose("siglip2", folders["a"])
    os.truncate(chosen.words.folder / "image.data", 100)
    (bag,) = extract([original_library / "red-blue.mp4"], chosen)
    assert bag.status == "ok"
    assert "is damaged" in caplog.text  # so by this process, and not by a worker under its watchdog


def test_an_encoder_is_added_by_one_entry(tmp_path, monkeypatch):
    monkeypatch.setitem(PUBLISHED, "other", replace(PUBLISHED["dinov2"], title="Other"))
    encoder = features.Encoder.in_folder("other", tiny_encoder.write_dinov2(tmp_path / "weights"))
    assert encoder.fingerprint.startswith("other-v3-")
    assert np.linalg.norm(encoder.embed_picture(PICTURE)) == pytest.approx(1)


@pytest.mark.parametrize(
    "picture",
    [None, PICTURE[..., 0], PICTURE[..., [0, 1, 2, 2]], PICTURE / 255, PICTURE[:0]],
    ids=["unread", "grey", "alpha", "float", "empty"],
)
def test_what_is_no_rgb_picture_is_refused(picture):
    with pytest.raises(VidtagError, match=r"\(height, width, 3\)"):
        features.describe(picture, ["moments"])


def test_one_text_is_not_taken_for_a_list_of_letters(folders):
    with pytest.raises(VidtagError, match="list of texts"):
        features.embed_texts("a dog", folders["old"])
