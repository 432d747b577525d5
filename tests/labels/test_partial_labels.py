"""Unknown cells, denials and time ranges, and the answers that correct a table. ` / ` ends a line."""

import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tag_files import as_xlsx, labels_from, lines, summaries, touch

from vidtag.errors import VidtagError
from vidtag.labels import NoLabels, Statement, TimeRange, answers_file, correct, read_labels
from vidtag.labels.records import collect


@pytest.fixture(autouse=True)
def videos(in_empty_folder):
    touch("a.mp4", "b.mp4", "c.mp4", under="v")


def test_a_question_mark_is_neither_example_nor_counter_example():
    a, b = labels_from(lines("file,cat,dog / a.mp4,1,? / b.mp4,0,1")).videos
    assert [a.has("cat"), a.has("dog"), b.has("cat"), b.has("dog")] == [True, None, False, True]


def test_a_question_mark_for_all_tags_leaves_the_video_out():
    assert summaries(labels_from(lines("file,tags / a.mp4,cat / b.mp4,?"))) == {"a.mp4": "cat"}


@pytest.mark.parametrize(
    "table",
    [
        "file,tag,present / a.mp4,cat,yes / b.mp4,cat,no / b.mp4,dog,yes",
        "file;Seen;Present / a;cat;x / b;cat; / b;dog;x",
        "file,species,present / a,cat, / b,cat,no / b,dog,",
        "file,tag,present,start,end / a,cat,1,, / b,cat,0,, / b,dog,1,, / a,dog,?,, / a,dog,,,",
    ],
)
def test_present_leaves_what_it_does_not_list_unknown(table):
    a, b = labels_from(lines(table)).videos
    assert [a.has("cat"), a.has("dog"), b.has("cat"), b.has("dog")] == [True, None, False, True]


@pytest.mark.parametrize(
    "table",
    [
        "file,tag,start,end / a.mp4,cat,6.5,62 / a.mp4,cat,3600,3601 / b.mp4,dog,,",
        "Datei;Tier;Start (s);Ende (s) / a;cat;6,5;62 / a;cat;3600;3601 / b;dog;;",
        "file,tag,start,end / a,cat,0:06.5,1:02 / a,cat,1:00:00,01:00:01 / b,dog",
        "file,tag,start,end / a,cat,0 days 00:00:06.5,0 days 00:01:02 / a,cat,3600 s,3601s / b,dog",
        "file,start,end,cat,dog / a,6.5,62,1,0 / a,3.6E+03,3601,1,0 / b,NA,NA,0,1",
        "file,tag,start,end,best_time,score,recorded / v/a.mp4,cat,6.5,62,7,0.9,2024-03-01T10:00:00 / "
        "v/a.mp4,cat,3600,3601,3600,0.8, / v/b.mp4,dog,,,,0.7,",
    ],
)
def test_time_ranges(table):
    a, b = labels_from(lines(table)).videos
    assert a.ranges == (TimeRange("cat", 6.5, 62), TimeRange("cat", 3600, 3601))
    assert (a.tags, a.has("dog"), b.tags, b.ranges) == (("cat",), False, ("dog",), ())


def test_times_as_a_workbook_holds_them():
    row = ["a.mp4", "cat", datetime.time(0, 1, 2), datetime.timedelta(seconds=63.5)]
    (video,) = labels_from(as_xlsx([["file", "tag", "start", "end"], row])).videos
    assert video.ranges == (TimeRange("cat", 62, 63.5),)


def test_a_denied_range_says_nothing_about_the_rest():
    labels = labels_from(lines("file,tag,present,start,end / a,cat,no,0,1 / b,cat,no,0,1 / b,cat,yes,1,2"))
    assert [video.has("cat") for video in labels.videos] == [None, True]
    assert labels.videos[1].ranges == (TimeRange("cat", 0, 1, present=False), TimeRange("cat", 1, 2))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("file,tags,start,end / a,cat,2024-03-01,2024-04-01", "cat"),
        ("file,tag,value / a,cat,0.7", "cat"),
        ("file,start,end,present / a,1,1,1", "start; end; present"),
    ],
)
def test_look_alikes_of_times_and_presence(table, expected):
    assert summaries(labels_from(lines(table))) == {"a.mp4": expected}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,cat,yes,, / b,cat,no,, / a,Cat,no,,", "line 2 says that 'a.mp4' has 'cat', and line 4 .* not"),
        ("a,cat,no,, / a,cat,yes,1,2", "line 3 says .* line 2 says"),
        ("a,cat,yes,0,9 / a,cat,yes,1,2 / a,cat,no,8,10", "line 2 says .* line 4 says"),
        ("a,cat,yes,5,2", "line 2 ends at 2, before it starts at 5"),
        ("a,cat,yes,5,", "line 2 has only one"),
        ("a,cat,yes,-1,2", "line 2 has '-1' under 'start', which is not a time"),
        ("a,cat,yes,00:00:01:12,2", "not a time"),
        ("a,cat,maybe,,", "line 2 has 'maybe' under 'present'"),
    ],
)
def test_contradictions_and_slips_are_named(rows, message):
    with pytest.raises(VidtagError, match=message):
        labels_from(lines(f"file,tag,present,start,end / {rows}"))


TABLE = "file,tags,start,end,group,split / a,cat,0,10,g,test / b,dog,,,h,train"


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ("b,Cat,yes,,,no", {"b.mp4": "dog; cat"}),
        ("a,cat,no,,,yes", {"a.mp4": "not cat"}),
        ("a,cat,?,,,", {"a.mp4": "(no tags); cat?"}),
        ("a,cat,?,1,2, / b,dog,?,,, / b,dog,no,1,2,", {"b.mp4": "not dog 0:01.0-0:02.0; dog?"}),
        ("a,cat,yes,2,3,", {"a.mp4": "cat 0:02.0-0:03.0"}),
        ("a,cat,no,2,3,", {"a.mp4": "cat 0:00.0-0:02.0, 0:03.0-0:10.0; not cat 0:02.0-0:03.0"}),
        ("a,cat,no,0,10,", {"a.mp4": "not cat 0:00.0-0:10.0"}),
        (
            "c,fox,yes,,,?",
            {"a.mp4": "cat 0:00.0-0:10.0; fox?", "b.mp4": "dog; fox?", "c.mp4": "fox; others unknown"},
        ),
        ("b,dog,no,,,no / a,dog,yes,,,?", {}),
        ("gone.mp4,cat,yes,,,", {}),
        ("a,,yes,1,2,", {}),
        ("", {}),
    ],
)
def test_answers_correct_a_table_unless_it_was_changed_later(answers, expected):
    answers_file("tags.csv").write_text(lines(f"file,tag,present,start,end,was / {answers}"))
    labels = labels_from(lines(TABLE))
    assert summaries(labels) == summaries(read_labels("v", "tags.csv", answers=False)) | expected
    assert [(video.group, video.split) for video in labels.videos[:2]] == [("g", "test"), ("h", "train")]


def test_an_answer_cannot_move_a_video_to_another_group_or_split():
    answer = Statement(Path("v/a.mp4"), ("dog",), group="other", split="train")
    video = correct(labels_from(lines(TABLE)), [answer]).videos[0]
    assert (video.group, video.split) == ("g", "test")


def test_a_moment_says_nothing_about_the_rest_of_a_completely_labelled_video():
    labels = correct(labels_from(lines(TABLE)), [Statement(Path("v/b.mp4"), ("dog",), span=(1, 2))])
    assert [labels.videos[1].is_complete_for(tag) for tag in ("cat", "dog")] == [True, False]


def test_a_folder_may_have_nothing_but_answers(caplog):
    with pytest.raises(NoLabels, match="vidtag review"):
        read_labels("v")
    answers_file("v").write_text(lines("file,tag,present / a.mp4,cat,yes / b.mp4,fox,no"))
    assert read_labels("v").tags == ["cat", "fox"]
    assert "is not read" not in caplog.text
    assert labels_from("file,tags\nc.mp4,owl").tags == ["owl"]
    assert "vidtag.answers.csv' is not read" in caplog.text
    assert read_labels("v", ["tags.csv", answers_file("v")]).tags == ["cat", "fox", "owl"]


pairs = st.tuples(st.sampled_from([Path("a"), Path("b")]), st.sampled_from("xyz"))


@settings(max_examples=100)
@given(st.sets(pairs), st.dictionaries(pairs, st.sampled_from([True, False, None])))
def test_an_answer_changes_its_own_pair_and_no_other(table, answers):
    labels = collect([Statement(path, (tag,)) for path, tag in table], "")
    before = {(video.path, tag): video.has(tag) for video in labels.videos for tag in labels.tags}
    labels = correct(labels, [Statement(path, (tag,), says) for (path, tag), says in answers.items()])
    for video in labels.videos:
        for tag in labels.tags:
            assert video.has(tag) is (before | answers).get((video.path, tag))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("file,cat,dog / a,1,NA / b,NaN,1", {"a.mp4": "cat; dog?", "b.mp4": "dog; cat?"}),
        ("file,species,x,y / a,NA,NA,NA / b,cat,NA,NA", {"a.mp4": "NA", "b.mp4": "cat"}),
        (
            "file,tag,start,end / a,cat,\uff11\uff0e\uff15,\uff10\uff1a\uff10\uff12",
            {"a.mp4": "cat 0:01.5-0:02.0"},
        ),
    ],
)
def test_cells_as_r_and_a_japanese_keyboard_write_them(table, expected):
    assert summaries(labels_from(lines(table))) == expected
