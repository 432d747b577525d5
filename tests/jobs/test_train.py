"""Labels as people have them, through training and back into results."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny_encoder
from command import vidtag as run
from hypothesis import given
from hypothesis import strategies as st
from made_up_videos import bag_of, dataset_of, timeline

import vidtag
from vidtag.jobs.dataset import examples
from vidtag.jobs.train import fit
from vidtag.labels import TimeRange
from vidtag.results import ScoresOverTime
from vidtag.segments import tags_and_segments

PLAIN = [(shows * 3, shows) for shows in (["a"], ["b"]) for _ in range(6)]
EMPTY = [([""] * 3, [])] * 6


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def model():
    return fit(dataset_of(np.random.default_rng(0), PLAIN + EMPTY))


def result(model, shows, digest="new"):
    return model.tag_bag(Path("v.mp4"), bag_of(np.random.default_rng(1), shows, digest)).result


def ranges(result):
    return [(each.tag, each.start, each.end) for each in result.segments]


def test_a_new_video_gets_a_range_for_each_visit(model):
    found = result(model, ["a", "a", "", "b", "", "a"])
    assert (found.source, ranges(found)) == ("model", [("a", 0, 2), ("b", 3, 4), ("a", 5, 6)])
    assert (found.over_time.scores[:, 0] > 0.5).tolist() == [True, True, False, False, False, True]


@pytest.mark.parametrize(
    ("curve", "steady", "starts"),
    [
        ([0.8, 0.999, 0.8, 0.99], True, [1, 3]),
        ([0.8, 0.999, 0.8, 0.99], False, [0]),
        ([0.8, 0.99, 0.8, 0.9], True, [0]),
    ],
)
def test_before_a_fixed_camera_a_range_stands_out_from_the_scene(curve, steady, starts):
    moments = timeline(4)
    over_time = ScoresOverTime(["a"], moments.spans, moments.times, np.array(curve)[:, None])
    _, segments = tags_and_segments({"a": 0.9}, ["a"], over_time, {"a": 0.5}, None, None, steady)
    assert [each.start for each in segments] == starts


def test_a_guess_never_replaces_a_label(rng, tmp_path):
    fit(dataset_of(rng, [(["b"] * 3, ["a", "rare"]), (["a"] * 3, []), *PLAIN * 2, *EMPTY])).save(
        tmp_path / "m"
    )
    model = vidtag.load(tmp_path / "m")
    labelled, untagged = result(model, ["b"] * 3, "0"), result(model, ["a"] * 3, "1")
    assert (labelled.source, labelled.tags) == ("label", ["a", "rare"])
    assert labelled.scores == result(model, ["b"] * 3).scores and labelled.scores["b"] > 0.5
    assert (untagged.source, untagged.tags, untagged.segments) == ("label", [], [])


def test_guesses_fill_only_what_was_left_unsaid(rng):
    said = [
        {"complete": False, "denied": frozenset("a")},
        {"unknown": frozenset("b")},
        {"complete": False, "ranges": (TimeRange("a", 0, 3, False),)},
        {"complete": False, "ranges": (TimeRange("a", 0, 1, False),)},
    ]
    model = fit(
        dataset_of(rng, [(["b"] * 3, [], each) for each in said] + PLAIN + EMPTY + [(["ab"] * 3, "ab")] * 3)
    )
    assert [result(model, ["ab"] * 3, digest).tags for digest in "012"] == [["b"]] * 3
    assert ("a", 1, 3) in ranges(result(model, ["ab"] * 3, "3"))


def test_labelled_ranges_come_back_as_they_were_given(rng):
    marked = ["a", "a", "a"], ["a"], {"ranges": (TimeRange("a", 0.25, 1.5),)}
    assert ranges(result(fit(dataset_of(rng, [marked, *PLAIN])), marked[0], "0")) == [("a", 0.25, 1.5)]


def test_the_test_split_keeps_its_labels_too(library):
    rows = Path("tags.csv").read_text().splitlines()[1:]
    name = rows[0].split(",")[0]
    Path("tags.csv").write_text(
        "\n".join(["file,tags,split", f"{name},odd,test", *(f"{r},train" for r in rows[1:])])
    )
    model = vidtag.train("videos", "tags.csv", features="classic")
    found = model.tag(shutil.copy(library / name, "copy.mp4"))
    assert (found.source, found.tags, len(model.trained_on)) == ("label", ["odd"], len(rows) - 1)


def test_a_time_range_makes_its_keyframes_the_positives(rng):
    """Every tagged video also shows "b", which whole-video labels could not tell from the tag."""
    rows = [(["b", "b", "a", "b"], ["a"], {"ranges": (TimeRange("a", 2, 3),)})] * 4
    assert ranges(result(fit(dataset_of(rng, rows + EMPTY)), ["b", "a", "", "b"])) == [("a", 1, 2)]


@pytest.mark.parametrize(("complete", "outside"), [(True, [[0, 0]] * 2), (False, [])])
def test_what_lies_outside_a_range_is_absent_only_in_a_complete_table(rng, complete, outside):
    row = ["", "a", ""], ["a"], {"ranges": (TimeRange("a", 1, 2),), "complete": complete}
    found = examples(dataset_of(rng, [row, (["b"], ["b"])]))
    assert sorted(np.nan_to_num(found.Y[found.videos == 0]).tolist()) == [*outside, [1, 0]]


@pytest.mark.parametrize(("name", "options"), [("Empty", {}), ("no_animal", {}), ("wind", {"blank": "WIND"})])
def test_blank_is_given_exactly_when_no_other_tag_is(rng, caplog, name, options):
    caplog.set_level(logging.INFO, "vidtag")
    model = fit(dataset_of(rng, PLAIN + [([""] * 3, [name])] * 6), **options)
    assert "means none of the other tags" in caplog.text
    assert result(model, ["", "", "", "a"]).tags == ["a"]
    assert ranges(result(model, ["", ""])) == [(name, 0, 2)]
    assert result(model.with_thresholds(0), ["", ""]).tags.count(name) == 0
    assert model.figures[-1]["examples"] == 6 and model.figures[-1]["recall"] == 1


def test_empty_is_an_ordinary_tag_where_it_describes_another(rng):
    assert fit(dataset_of(rng, PLAIN[:6] + [(["ab"] * 3, ["a", "empty"])] * 4 + EMPTY)).blank is None


def test_a_blank_that_is_no_tag_is_refused(rng):
    with pytest.raises(vidtag.VidtagError, match="blank tag 'c' is not among"):
        fit(dataset_of(rng, PLAIN), blank="c")


def test_thresholds_are_the_users(model):
    assert result(model.with_thresholds({"B": 0}), ["a"]).tags == ["a", "b"]
    assert result(model.with_thresholds(1), ["a"]).tags == []
    for wrong in ({"threshold": {"c": 0.5}}, {"threshold": 2}, {"threshold": "high"}, {"recall": 0}):
        with pytest.raises(vidtag.VidtagError):
            model.with_thresholds(**wrong)
    with pytest.raises(vidtag.VidtagError, match="held-out scores"):
        replace(model, held_out=None).with_thresholds(recall=0.9)


@given(st.floats(0.05, 1))
def test_a_recall_is_reached_on_the_held_out_examples(model, recall):
    held, limits = model.held_out, list(model.with_thresholds(recall=recall).thresholds.values())
    found = ((held.probabilities >= limits) & (held.labels == 1)).sum(axis=0) / 6
    assert (recall <= found).all() and (found <= recall + 0.35).all()


def test_rare_and_described_tags_are_kept_when_words_are_read(library, monkeypatch):
    tiny_encoder.use(monkeypatch)
    videos = sorted(library.iterdir())
    labels = {videos[0]: ["once"], videos[1]: ["Oma"], videos[2]: ["Oma"], videos[3]: []}
    plain = vidtag.train(labels, features="siglip2")
    described = vidtag.train(labels, features="siglip2", descriptions={"oma": "an old woman", "fox": "a fox"})
    assert (plain.tags, described.tags) == (["Oma", "once"], ["Oma", "once", "fox"])
    first, second = (each.predictor.sources[-1].scorer.directions for each in (plain, described))
    assert np.allclose(first[:, :2], second[:, :2], atol=1e-4, rtol=0) is False
    assert np.allclose(first[:, 1], second[:, 1], atol=1e-4)
    alone = vidtag.from_words("fox", descriptions={"fox": "a fox"}).tag(videos[4]).scores["fox"]
    assert described.tag(videos[4]).scores["fox"] <= alone + 1e-3


def test_train_says_what_each_tag_relies_on(library):
    assert "colour and texture" in run("train", "videos", "tags.csv", "--features", "classic").stdout
