"""The evaluation job and its reports, mostly on made-up bags in which each tag lights up one feature."""

import csv
import json
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import lxml.html
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score
from tagged_videos import AWKWARD_TAGS

import vidtag
from vidtag.bags import Bag, Timeline, Track
from vidtag.cells import join_tags, protect
from vidtag.errors import VidtagError
from vidtag.evaluation import evaluate, job, render
from vidtag.evaluation.reports import precision_recall
from vidtag.jobs import train as training

SUBJECTS = ("cat", "dog", "owl")
QUICK = {"features": "moments", "learners": "supervised", "folds": 3}


@dataclass
class Collection:
    """Each file holds the name of what it shows, so that copies have equal bags."""

    folder: Path
    rows: list = field(default_factory=list)
    extracted: list = field(default_factory=list)

    def add(self, name, shows, tags=None, group="", split="", content=None):
        (self.folder / f"{name}.mp4").write_text(f"{shows} {content or name}")
        self.rows.append(
            [f"{name}.mp4", protect(join_tags([shows] if tags is None else tags)), group or name, split]
        )

    def fill(self, prefix="v", each=6, split=""):
        for subject in SUBJECTS:
            for number in range(each):
                self.add(f"{prefix}-{subject}{number}", subject, split=split)

    def table(self):
        columns = 4 if any(row[3] for row in self.rows) else 3
        with (self.folder / "tags.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                row[:columns] for row in [["file", "tags", "group", "split"], *self.rows]
            )
        return self.folder, self.folder / "tags.csv"

    def evaluate(self, **options):
        return evaluate(*self.table(), **QUICK | options)

    def train(self):
        return vidtag.train(*self.table(), features="moments", learner="supervised")

    def extract(self, paths, features, resources, **options):
        for path in paths:
            self.extracted.append(path.stem)
            content = path.read_text()
            shows = content.split()[0]
            if shows == "broken":
                yield Bag("error", "it is <not> a video")
                continue
            frames = np.random.default_rng(zlib.crc32(content.encode())).random((2, 384)) / 20
            if shows in SUBJECTS:
                frames[1, SUBJECTS.index(shows) :: 3] += 0.9
            keyframes = Timeline(np.array([1.0, 3.0]), np.array([[0.0, 2.0], [2.0, 4.0]]), np.arange(2))
            yield Bag(
                "ok",
                digest=content,
                duration=4.0,
                keyframes=keyframes,
                tracks={"moments": Track(frames.astype(np.float16), keyframes)},
                thumbnails=(b"first", b"second"),
            )


@pytest.fixture
def videos(tmp_path, monkeypatch):
    collection = Collection(tmp_path)
    monkeypatch.setattr("vidtag.jobs.dataset.extract", collection.extract)
    return collection


@pytest.fixture
def trained_on(monkeypatch):
    """The names of the videos behind each model that the job trains."""
    seen = []

    def fit(dataset, *rest, **options):
        seen.append({path.stem for path in dataset.paths})
        return training.fit(dataset, *rest, **options)

    monkeypatch.setattr(job, "fit", fit)
    return seen


def strict_json(evaluation):
    return json.loads(render(evaluation, "json"), parse_constant=pytest.fail)


def test_the_sample_videos_from_pixels_to_every_format():
    samples = Path(__file__).parents[2] / "sample_videos"
    found = vidtag.evaluate(samples, samples / "tags.csv", features="classic", folds=3, jobs=1)
    assert found.best.measures["mAP"].mean > 0.9
    assert strict_json(found)["videos"] == 24
    assert "relaxed-mil" in render(found, "table")
    assert len(lxml.html.fromstring(render(found, "html")).xpath("//svg")) == len(found.tags) + 1


def test_learners_share_folds_and_features_are_extracted_once(videos, trained_on):
    videos.fill()
    found = videos.evaluate(learners=["supervised", "c2b", "supervised"])
    assert [result.learner for result in found.results] == ["supervised", "c2b"]
    assert len(videos.extracted) == 18
    assert trained_on[:3] == trained_on[3:]
    assert all(sum(name not in seen for seen in trained_on[:3]) == 1 for name in videos.extracted)
    assert found.best.measures["mAP"].mean == 1
    assert "AP of each tag" in render(found, "table")


def test_the_same_seed_gives_the_same_report(videos):
    videos.fill(each=4)
    assert render(videos.evaluate(seed=3), "html") == render(videos.evaluate(seed=3), "html")


def test_labels_without_signal_score_no_better_than_guessing(videos):
    for number in range(60):
        videos.add(f"v{number}", "nothing", [f"t{number % 6}"], content=f"pair{number % 30}")
    assert videos.evaluate().best.measures["mAP"].mean < 0.4


def test_groups_and_copies_stay_on_one_side(videos, trained_on):
    videos.fill()
    videos.add("a", "cat", group="site")
    videos.add("b", "dog", group="site")
    videos.add("c", "dog", content="b")
    videos.evaluate()
    assert sorted(len(seen & {"a", "b", "c"}) for seen in trained_on) == [0, 3, 3]


def test_a_split_is_honoured_and_nothing_leaks_across_it(videos, trained_on):
    videos.fill("train", split="train")
    videos.fill("test", each=2, split="test")
    videos.add("copy", "cat", content="test-cat0", split="train")
    videos.add("sibling", "dog", group="test-dog0", split="train")
    videos.add("unmarked", "owl")
    found = videos.evaluate()
    assert trained_on == [{name for name in videos.extracted if name.startswith(("train", "unmarked"))}]
    assert [path.stem[:4] for path in found.paths] == ["test"] * 6
    assert found.folds == 1
    assert "Left 2 videos out of training" in found.notes[0]


def test_a_swapped_label_is_the_first_suspect(videos):
    videos.fill(each=10)
    videos.add("swapped", "cat", ["dog"])
    found = videos.evaluate()
    suspect = found.suspects[0]
    doubts = {doubt.tag: doubt for doubt in suspect.doubts}
    assert (suspect.path.stem, suspect.tags) == ("swapped", ["dog"])
    assert (doubts["dog"].kind, doubts["cat"].kind) == ("wrong", "missing")
    assert (doubts["cat"].time, doubts["cat"].thumbnail) == (3.0, b"second")
    assert "cat may be missing" in render(found, "table")
    assert strict_json(found)["suspects"][0]["path"] == str(suspect.path)


def test_tags_that_a_fold_cannot_learn_are_named_and_left_out(videos):
    videos.fill()
    videos.add("once", "nothing", ["rare"])
    for number in range(4):
        videos.add(f"local{number}", "nothing", ["local"], group="one site")
    found = videos.evaluate()
    assert found.tags == list(SUBJECTS)
    assert "'local', 'rare'" in found.notes[0]


def test_a_single_tag_has_null_for_the_ranking_measures(videos):
    for number in range(12):
        videos.add(f"v{number}", *[("cat", ["cat"]), ("nothing", [])][number % 2])
    figures = strict_json(videos.evaluate())["results"][0]["measures"]
    assert figures["coverage"] == {"mean": None, "spread": None}
    assert figures["mAP"]["mean"] == 1


def test_a_saved_model_is_scored_on_the_tags_both_sides_have(videos, tmp_path):
    videos.fill()
    videos.train().save(tmp_path / "model.vidtag")
    videos.rows.clear()
    videos.add("a", "dog", ["DOG", "fox"])
    videos.add("b", "owl", ["Owl"])
    found = videos.evaluate(model=tmp_path / "model.vidtag")
    assert found.tags == ["DOG", "Owl"]
    np.testing.assert_array_equal(found.best.proba > 0.5, np.eye(2))
    assert [note.split(": ")[1] for note in found.notes] == ["'fox'.", "'cat'."]


def test_a_model_reads_only_test_rows_and_is_told_of_leaks(videos, caplog):
    videos.fill(split="train")
    model = videos.train()
    videos.add("copy", "cat", content="v-cat0", split="test")
    videos.add("sibling", "dog", group="v-dog0", split="test")
    videos.extracted.clear()
    found = videos.evaluate(model=model)
    assert videos.extracted == ["copy", "sibling"]
    assert "trained on 1 of these videos" in caplog.text
    assert "both sides of the split: 'v-dog0'" in caplog.text
    assert "1 of them from its own training set" in render(found, "table")
    owl = strict_json(found)["results"][0]["tags"][2]
    assert (owl["examples"], owl["ap"]) == (0, None)
    assert "No scored video has this tag" in render(found, "html")


def test_a_model_with_other_tags_is_refused(videos):
    videos.fill()
    model = videos.train()
    with pytest.raises(VidtagError, match="are not among the labels"):
        videos.evaluate(model=replace(model, tags=["a", "b", "c"]))


def test_unreadable_videos_are_listed_in_every_format(videos):
    videos.fill(each=4)
    videos.add("bad", "broken", ["cat"])
    found = videos.evaluate()
    assert found.failed == [(videos.folder / "bad.mp4", "it is <not> a video")]
    assert found.best.tags[0].examples == 4
    assert all("bad.mp4" in render(found, format) for format in ("table", "json", "html"))
    with pytest.raises(VidtagError, match="'pdf'"):
        render(found, "pdf")


def test_users_text_stays_text(videos):
    for number in range(12):
        videos.add(f"v{number}", *[("cat", AWKWARD_TAGS), ("dog", [])][number % 2])
    videos.add("swapped", "cat", [])
    found = videos.evaluate()
    path = Path('"><img src=x>\x1b[2J caf\udce9.mp4')
    found = replace(found, suspects=[replace(found.suspects[0], path=path)], failed=[(path, "<b>")])
    page = lxml.html.fromstring(render(found, "html").encode())
    assert sorted(page.xpath("//h3/bdi/text()")) == sorted(AWKWARD_TAGS)
    assert not page.xpath("//script | //li/b")
    assert all(link.startswith(("data:", "#")) for link in page.xpath("//@src | //@href"))
    assert b"\x1b" not in render(found, "table").encode()
    assert json.loads(render(found, "json").encode())["failed"][0]["path"] == str(path)


@pytest.mark.parametrize(
    ("collection", "options", "message"),
    [
        ({}, {"learners": ["supervised", "best"]}, "no learner 'best'"),
        ({}, {"learners": []}, "at least one learner"),
        ({}, {"features": "sift"}, "no feature 'sift'"),
        ({}, {"folds": 1}, "2 folds or more"),
        ({}, {"seed": -1}, "seed is -1"),
        ({"each": 1}, {}, "No tag can be evaluated"),
        ({"split": "test"}, {}, "No video is left to train on"),
    ],
)
def test_a_hopeless_call_is_refused_before_decoding(videos, collection, options, message):
    videos.fill(**collection)
    with pytest.raises(VidtagError, match=message):
        videos.evaluate(**options)
    assert not videos.extracted


def test_one_group_cannot_be_cross_validated(videos):
    for number in range(8):
        videos.add(f"v{number}", SUBJECTS[number % 2], group="site")
    with pytest.raises(VidtagError, match="all videos are in one group"):
        videos.evaluate()


def test_a_test_split_that_cannot_be_read_is_not_replaced_by_folds(videos):
    videos.fill(split="train")
    videos.add("bad", "broken", ["cat"], split="test")
    with pytest.raises(VidtagError, match="No video of the test split"):
        videos.evaluate()


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 5, 40, 5000]), st.integers(1, 4))
def test_the_area_under_a_drawn_curve_is_the_ap(seed, n_videos, digits):
    rng = np.random.default_rng(seed)
    scores = rng.random(n_videos).round(digits)
    labels = (rng.random(n_videos) < scores) | (np.arange(n_videos) == 0)
    recall, precision = np.transpose(precision_recall(labels, scores))
    assert len(recall) <= 202
    assert np.trapezoid(precision, recall) == pytest.approx(average_precision_score(labels, scores), abs=0.01)


def test_unknown_labels_count_in_no_figure_and_are_not_doubted(videos):
    videos.fill()
    for number in range(3):
        videos.add(f"unasked{number}", "cat")
    folder, _ = videos.table()
    pets = {name: tags for name, tags, *_ in videos.rows if name.startswith(("v-cat", "v-dog"))}
    owls = {name: tags * (tags == "owl") for name, tags, *_ in videos.rows}
    found = evaluate(folder, [pets, owls], **QUICK)
    assert [(tag.examples, tag.counter_examples, tag.ap) for tag in found.best.tags] == [
        (6, 6, 1),
        (6, 6, 1),
        (6, 15, 1),
    ]
    assert not found.suspects
    assert "18 unknown labels" in render(found, "html")


def test_a_model_is_judged_by_its_scores_and_not_by_the_labels_it_remembers(videos):
    videos.fill(each=10)
    videos.add("swapped", "cat", ["dog"])
    assert videos.evaluate(model=videos.train()).suspects[0].path.stem == "swapped"


def test_the_report_puts_doubts_first_and_ranks_tags_by_trust(videos):
    videos.fill(each=8)
    for number in range(8):
        videos.add(f"w{number}", SUBJECTS[number % 3], [SUBJECTS[number % 3], "any"])
    videos.add("swapped", "cat", ["dog"])
    found = videos.evaluate()
    page = lxml.html.fromstring(render(found, "html"))
    assert page.xpath("//h2/text()")[0] == "Labels to recheck"
    assert page.xpath("//h3/bdi/text()")[::3] == ["owl", "any"]
    assert page.xpath("//h3/span[contains(@class, 'badge')]/text()")[::3] == ["reliable", "unreliable"]
    text = render(found, "table")
    assert text.index("swapped.mp4") < text.index("\nowl ") < text.index("\nany ")
    assert "±0.000" not in text
    owl = strict_json(found)["results"][0]["tags"][3]
    assert (owl["trust"], owl["ap"], owl["ap_high"]) == ("reliable", 1, pytest.approx(1))
    assert owl["ap_low"] < 0.8


def test_critical_keyframes_are_the_best_of_each_tag_s_training_videos(videos):
    videos.fill("train", each=8, split="train")
    videos.fill("test", each=2, split="test")
    found = videos.evaluate()
    for tag, keyframes in found.critical.items():
        assert len({keyframe.path for keyframe in keyframes}) == 6
        assert {(each.path.stem[:-1], each.thumbnail) for each in keyframes} == {(f"train-{tag}", b"second")}
        assert keyframes == sorted(keyframes, key=lambda each: -each.probability)
    assert len(lxml.html.fromstring(render(found, "html")).xpath("//*[@class='critical']//img")) == 18


def test_a_video_with_no_tags_is_rightly_called_blank(videos):
    videos.fill()
    for number in range(6):
        videos.add(f"none{number}", "nothing", ["calm"] * (number % 2))
    found = videos.evaluate(blank="calm")
    calm = found.best.tags[found.tags.index("calm")]
    assert (calm.examples, calm.precision, calm.recall) == (6, 1, 1)


def test_answers_about_moments_are_judged_on_those_moments(videos):
    videos.fill(each=16)
    rows = [f"v-cat{n}.mp4,cat,yes,2,4\n" if n % 2 else f"v-cat{n}.mp4,cat,no,0,2\n" for n in range(16)]
    (videos.folder / "moments.csv").write_text("".join(["file,tag,present,start,end\n", *rows]))
    found = evaluate(videos.folder, videos.folder / "moments.csv", **QUICK)
    (cat,) = found.best.tags
    assert (cat.examples, cat.counter_examples, cat.ap) == (8, 8, 1)
    assert not found.suspects


def test_train_and_evaluate_count_the_same_examples(videos):
    videos.fill(each=8)
    for number in range(8):
        videos.add(f"none{number}", "nothing")
    rows = [
        f"v-cat{n}.mp4,cat,2,4\nv-dog{n}.mp4,dog,,\nnone{n}.mp4,{['empty', 'blank'][n > 4]},,\n"
        for n in range(8)
    ]
    (table := videos.folder / "ranges.csv").write_text("".join(["file,tag,start,end\n", *rows]))
    model = vidtag.train(videos.folder, table, features="moments", learner="supervised")
    trained = [
        (tag, each["examples"], each["counter_examples"], each["ap"])
        for tag, each in zip(model.tags, model.figures, strict=True)
    ]
    assert trained == [("cat", 8, 24, 1), ("dog", 8, 24, 1), ("empty", 16, 16, 1)]
    for options in (QUICK, {"model": model}):
        found = evaluate(videos.folder, table, **options)
        assert [
            (each.tag, each.examples, each.counter_examples, each.ap) for each in found.best.tags
        ] == trained
        assert strict_json(found)["videos"] == 24 and not any("Not scored" in note for note in found.notes)


def test_a_tag_that_nothing_lacks_has_only_a_recall(videos):
    videos.fill()
    model = videos.train()
    videos.rows = [row for row in videos.rows if row[1] == "cat"]
    found = videos.evaluate(model=model)
    (figures,) = strict_json(found)["results"]
    assert [figures["tags"][0][name] for name in ("precision", "recall", "ap")] == [None, 1, None]
    assert (
        figures["measures"]["mAP"]["mean"] is None and "nan" not in render(found, "html").split("<body>")[1]
    )
