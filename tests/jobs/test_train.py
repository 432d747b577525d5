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
from made_up_videos import bag_of, dataset_of

import vidtag
from vidtag.jobs import train as training
from vidtag.jobs.dataset import examples
from vidtag.jobs.train import fit
from vidtag.labels import Statement, TimeRange
from vidtag.labels.records import collect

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
    assert sorted(found.Y[found.owners == 0].tolist()) == [*outside, [1, 0]]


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


def test_a_video_with_only_question_marks_is_the_models(rng):
    model = fit(dataset_of(rng, [(["a"] * 3, [], {"unknown": frozenset("ab")}), *PLAIN, *EMPTY]))
    found = result(model, ["a"] * 3, "0")
    assert (found.source, found.tags) == ("model", ["a"])


def test_the_labels_of_copies_add_up_across_the_split(model):
    held_back = {"0": {"tags": ["odd"], "group": None, "unknown": ["b"]}}
    assert result(replace(model, held_back=held_back), ["ab"] * 3, "0").tags == ["a", "odd"]


@pytest.mark.parametrize(
    ("tags", "said", "shows", "expected"),
    [
        ([], {"denied": frozenset(["empty"])}, [""] * 3, []),
        (["empty"], {}, ["a"] * 3, ["empty"]),
        (["nothing"], {}, ["a"] * 3, ["nothing"]),
        (["empty"], {"ranges": (TimeRange("empty", 0, 3),)}, ["a"] * 3, ["empty"]),
        (["empty"], {"ranges": (TimeRange("empty", 0, 1),)}, ["", "a", "a"], ["a"]),
    ],
)
def test_a_word_about_blank_stands(rng, tags, said, shows, expected):
    rows = [([""] * 3, tags, {"complete": False, **said}), *PLAIN, *[([""] * 3, ["empty"])] * 6]
    assert result(fit(dataset_of(rng, rows)), shows, "0").tags == expected


def test_every_blank_word_is_blank_even_with_no_training_video(rng):
    dataset = dataset_of(rng, PLAIN + [([""] * 3, [name]) for name in ("wind", "empty")] * 3)
    assert fit(dataset, blank="wind").tags == ["a", "b", "wind"]
    assert fit(dataset.subset(range(len(PLAIN))).only(["a", "b", "empty"])).blank == "empty"


def test_words_have_one_blank_unless_it_is_described(monkeypatch):
    tiny_encoder.use(monkeypatch)
    assert vidtag.from_words("empty,fox,nothing").tags == ["fox", "empty"]
    assert vidtag.from_words("full,empty", descriptions={"Empty": "an empty glass"}).blank is None
    with pytest.raises(vidtag.VidtagError, match="needs a tag and a text"):
        vidtag.from_words("fox", descriptions={"fox": " "})


def test_a_misspelt_description_is_named_and_leaves_blank_its_examples(library, monkeypatch, caplog):
    tiny_encoder.use(monkeypatch)
    labels = dict(zip(sorted(library.iterdir()), ["Oma", "Oma", "empty", "empty", ""], strict=False))
    model = vidtag.train(labels, features="siglip2", descriptions={"Omma": "an old woman"})
    assert "Did you mean 'Oma'?" in caplog.text
    assert (model.tags, model.figures[-1]["examples"]) == (["Oma", "Omma", "empty"], 3)


def test_a_long_tail_of_rare_tags_is_left_out(library, monkeypatch):
    tiny_encoder.use(monkeypatch)
    monkeypatch.setattr(training, "MOST_RARE_TAGS", 2)
    labels = dict(zip(sorted(library.iterdir()), ["a;x", "a;y", "z"], strict=False))
    assert vidtag.train(labels, features="siglip2").tags == ["a"]


def test_a_range_past_the_end_leaves_a_tag_of_the_whole_video(rng):
    dataset = dataset_of(
        rng, [(["a", "a", ""], ["a"], {"ranges": (TimeRange("a", 3720, 3780),)}), *PLAIN, *EMPTY]
    )
    found = examples(dataset)
    assert found.labels[found.owners == 0].tolist() == [[1, 0]]
    assert ranges(result(fit(dataset), ["a", "a", ""], "0")) == [("a", 0, 2)]


@pytest.mark.parametrize(
    ("start", "end", "others"), [(0, 2.98, []), (1.4, 1.4, [[0], [2]]), (0.2, 1.7, [[2]])]
)
def test_an_example_is_not_its_own_counter_example(rng, start, end, others):
    dataset = dataset_of(rng, [(["a"] * 3, ["a"], {"ranges": (TimeRange("a", start, end),)})])
    found = examples(dataset)
    without = [
        bag.keyframes.spans[:, 0].tolist() for bag, y in zip(found.bags, found.Y, strict=True) if not y[0]
    ]
    assert without == others


def test_a_table_of_only_test_videos_is_refused(library):
    Path("tags.csv").write_text(f"file,tags,split\n{next(library.iterdir()).name},red,test")
    with pytest.raises(vidtag.VidtagError, match="Every video is in the test split"):
        vidtag.train("videos", "tags.csv", features="classic")


def test_a_folder_that_cannot_be_listed_fails_the_run(library, locked_folders):
    (library / "locked").mkdir()
    assert vidtag.train("videos", "tags.csv", features="classic").unread == [str(Path("videos/locked"))]


_TIMES = st.lists(st.sampled_from([0, 0.5, 1, 2.9, 3, 7]), min_size=2, max_size=2).map(sorted).map(tuple)
_ANSWER = st.tuples(st.sampled_from([True, False, None]), st.none() | _TIMES)
_ANSWERS = st.dictionaries(st.sampled_from(["a", "b", "rare", "empty"]), _ANSWER)


@given(st.lists(_ANSWERS, min_size=1, max_size=3), st.booleans(), st.sampled_from(["a", "b", "ab", ""]))
def test_whatever_was_said_stands(answers, complete, shows):
    said = [
        Statement(Path(f"{row}.mp4"), (tag,), *answer)
        for row, each in enumerate(answers)
        for tag, answer in each.items()
    ]
    videos, rng = collect(said, "", complete=complete).videos, np.random.default_rng(0)
    rows = [
        ([shows] * 3, v.tags, {n: getattr(v, n) for n in ("complete", "denied", "unknown", "ranges")})
        for v in videos
    ]
    model = fit(dataset_of(rng, [*rows, *PLAIN[3:9], *[([""] * 3, ["empty"])] * 3]), "supervised")
    for row, video in enumerate(videos):
        found = result(model, [shows] * 3, str(row))
        blank_stretch = {each.tag for each in video.ranges} & {model.blank}
        assert set(video.tags) - blank_stretch <= set(found.tags) and video.denied.isdisjoint(found.tags)
        assert all(video.has(tag) is not False or tag == model.blank for tag in found.tags)
        for no in (each for each in video.ranges if not each.present):
            assert not [
                s for s in found.segments if s.tag == no.tag and max(s.start, no.start) < min(s.end, no.end)
            ]
