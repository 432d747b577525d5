"""Answers, their table and their history, without a server or any video."""

import csv
import os
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tagged_videos import AWKWARD_NAMES, AWKWARD_TAGS

from vidtag.app import answer_table
from vidtag.app.labelling import Labelling, NotSaved, Reply
from vidtag.app.verdicts import WHOLE, Verdict
from vidtag.errors import VidtagError
from vidtag.labels import NoLabels, read_labels

BROUGHT = (
    "file,tags,group,split,notes\na.mp4,cat;dog,g1,train,keep me\nb.mp4,dog,g1,train,\nc.mp4,,g2,test,\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(answer_table, "_SETTLED_SECONDS", 0)
    monkeypatch.chdir(tmp_path)
    make_videos(tmp_path)
    return tmp_path


def make_videos(folder, names=("a.mp4", "b.mp4", "c.mp4", "d.mp4")):
    (folder / "videos").mkdir(exist_ok=True)
    for name in names:
        (folder / "videos" / name).touch()


def opened(source="tags.csv", *videos):
    return Labelling(Path(source), [Path(each) for each in videos or ["videos"]])


def video(name, folder=Path()):
    return (folder / "videos" / name).resolve()


def say(labelling, name, tag, present, span=WHOLE):
    path = video(name, labelling.table.folder)
    return labelling.answer(tag, [Reply(path, f"digest of {name!a}", 10.0, present, span)])


def trained_on(source="tags.csv"):
    videos = read_labels("videos", source).videos
    return {each.path.name: each.summary().removesuffix("; others unknown") for each in videos}


def held(videos, tags):
    verdicts = {(each.path.name, tag): Verdict.of(each, tag) for each in videos for tag in tags}
    return {pair: verdict for pair, verdict in verdicts.items() if verdict != Verdict()}


def test_an_answer_is_in_the_table_and_says_nothing_about_other_tags():
    labelling = opened()
    say(labelling, "a.mp4", "cat", True, (1.0, 2.5))
    say(labelling, "b.mp4", "dog", False)
    a, b = read_labels("videos", "tags.csv").videos
    assert (a.has("cat"), a.has("dog"), b.has("cat"), b.has("dog")) == (True, None, None, False)
    assert a.summary() == "cat 0:01.0-0:02.5; others unknown"


def test_a_brought_table_is_not_touched_and_keeps_its_groups_and_splits():
    Path("tags.csv").write_text(BROUGHT)
    labelling = opened()
    say(labelling, "a.mp4", "cat", False)
    say(labelling, "d.mp4", "owl", True)
    labelling.rename("dog", "hound")
    assert Path("tags.csv").read_text() == BROUGHT
    labels = read_labels("videos", "tags.csv")
    a, b, c, d = labels.videos
    assert [(v.group, v.split) for v in (a, b, c)] == [("g1", "train"), ("g1", "train"), ("g2", "test")]
    assert (a.tags, b.tags, d.tags) == (("hound",), ("hound",), ("owl",))
    assert (c.has("hound"), c.has("owl")) == (False, None)
    assert "dog" not in labels.tags


def test_a_workbook_gets_its_answers_beside_it():
    book = openpyxl.Workbook()
    for row in (["Video", "Species"], ["a.mp4", "fox"], ["b.mp4", "deer"]):
        book.active.append(row)
    book.save("survey.xlsx")
    say(opened("survey.xlsx"), "b.mp4", "fox", True)
    assert trained_on("survey.xlsx") == {"a.mp4": "fox", "b.mp4": "deer; fox"}


def test_a_tag_that_was_only_named_is_unknown_for_a_brought_table():
    Path("tags.csv").write_text(BROUGHT)
    labelling = opened()
    labelling.add("owl")
    assert {each.has("owl") for each in labelling.said.videos.values()} == {None}


def test_an_old_answer_does_not_undo_a_later_fix_to_the_brought_table():
    Path("tags.csv").write_text(BROUGHT)
    labelling = opened()
    say(labelling, "a.mp4", "dog", True, (1, 2))
    Path("tags.csv").write_text(BROUGHT.replace("cat;dog", "cat"))
    labelling.refresh()
    assert labelling.said.verdict(video("a.mp4"), "dog").whole is False
    assert trained_on()["a.mp4"] == "cat"


def test_a_spreadsheet_that_saves_an_older_copy_loses_neither_its_edits_nor_the_answers():
    labelling = opened()
    for name in ("a.mp4", "b.mp4"):
        say(labelling, name, "cat", True)
    with Path("tags.csv").open() as file:
        header, a, _ = csv.reader(file)
    say(labelling, "c.mp4", "cat", False)
    with Path("tags.csv").open("w", encoding="cp1252", newline="") as file:  # without b, and with a new row
        csv.writer(file, delimiter=";").writerows([[*header, "notes"], [*a, "süß"], ["D", "dog, owl", "yes"]])
    say(labelling, "d.mp4", "owl", False)
    say(labelling, "a.mp4", "cat", None)
    assert trained_on() == {"a.mp4": "(no tags)", "c.mp4": "not cat", "d.mp4": "dog; not owl"}
    assert ";süß" in Path("tags.csv").read_text("utf-8-sig")
    assert "older copy" in labelling.notices["restored"]


def test_the_last_row_can_be_deleted_by_hand_and_undo_leaves_edits_alone():
    labelling = opened()
    say(labelling, "a.mp4", "cat", True)
    say(labelling, "b.mp4", "cat", True)
    Path("tags.csv").write_text(
        "".join(Path("tags.csv").read_text().splitlines(True)[:2]).replace("yes", "no")
    )
    labelling.refresh()
    assert [path.name for path in labelling.said.videos] == ["a.mp4"]
    labelling.undo()
    assert "edited in the table since" in labelling.undo()
    assert trained_on() == {"a.mp4": "not cat"}


@pytest.mark.parametrize("text", ["file,tag,present\na.mp4,cat,yes\na.mp4,cat,no\n", "shopping\nmilk\n"])
def test_a_table_that_cannot_be_read_is_never_written_over(text):
    labelling = opened()
    say(labelling, "a.mp4", "cat", True)
    good = Path("tags.csv").read_text()
    Path("tags.csv").write_text(text)
    with pytest.raises(NotSaved, match=r"tags\.csv"):
        say(labelling, "b.mp4", "cat", True)
    assert Path("tags.csv").read_text() == text
    Path("tags.csv").write_text(good)
    say(labelling, "b.mp4", "cat", True)
    assert len(trained_on()) == 2


def test_an_answer_that_could_not_be_written_does_not_count():
    labelling = opened()
    say(labelling, "a.mp4", "cat", True)
    Path("tags.csv").chmod(0o444)
    with pytest.raises(NotSaved, match="read-only"):
        say(labelling, "b.mp4", "cat", True)
    Path("tags.csv").chmod(0o644)
    say(labelling, "c.mp4", "cat", True)
    assert list(trained_on()) == ["a.mp4", "c.mp4"]


def test_answers_go_on_once_a_spreadsheet_that_saved_an_older_copy_lets_go_of_it():
    labelling, table = opened(), Path("tags.csv")
    say(labelling, "a.mp4", "cat", True)
    older = table.read_text()
    say(labelling, "b.mp4", "cat", True)
    table.write_text(older)
    table.chmod(0o444)
    with pytest.raises(NotSaved):
        say(labelling, "c.mp4", "cat", True)
    table.chmod(0o644)
    say(labelling, "c.mp4", "cat", True)
    assert list(trained_on()) == ["a.mp4", "b.mp4", "c.mp4"]


def test_a_new_answer_leaves_nothing_to_redo():
    labelling = opened()
    say(labelling, "a.mp4", "cat", True)
    labelling.undo()
    say(labelling, "b.mp4", "cat", True)
    assert labelling.redo() is None


def test_undo_outlasts_a_restart_and_a_half_written_history():
    labelling = opened()
    say(labelling, "a.mp4", "cat", True)
    labelling.describe("cat", "a tabby")
    with labelling.history.path.open("a") as file:
        file.write('\n{"change":["cut sh')
    labelling = opened("./videos/../tags.csv", Path("videos").absolute())
    say(labelling, "b.mp4", "cat", True)
    assert opened().undo() == "yes for “cat” in b.mp4"
    assert opened().said.tag("cat").description == "a tabby"
    assert opened().undo() == "Described “cat”"
    assert opened().said.tag("cat").description == ""


def test_answers_follow_renamed_and_swapped_videos_but_not_a_copied_row():
    labelling = opened()
    say(labelling, "a.mp4", "cat", True)
    say(labelling, "b.mp4", "dog", True)
    say(labelling, "c.mp4", "owl", True)
    with Path("tags.csv").open("a") as file:
        file.write("videos/d.mp4,owl,yes,,,,digest of 'c.mp4',\n")
    video("a.mp4").rename(video("new.mp4"))
    now = {"a.mp4": "new.mp4", "b.mp4": "c.mp4", "c.mp4": "b.mp4", "d.mp4": "d.mp4"}
    labelling = opened()
    labelling.follow_videos({f"digest of {old!r}": [video(new)] for old, new in now.items()})
    assert trained_on() == {"new.mp4": "cat", "c.mp4": "dog", "b.mp4": "owl", "d.mp4": "owl"}
    assert [labelling.undo() for _ in range(3)][-1] == "yes for “cat” in a.mp4"
    assert trained_on() == {"d.mp4": "owl"}


def test_brought_labels_follow_a_renamed_video():
    Path("tags.csv").write_text(BROUGHT)
    labelling = opened()
    labelling.follow_videos({"one": [video("a.mp4")]})
    labelling.add("owl")
    video("a.mp4").rename(video("new.mp4"))
    labelling = opened()
    labelling.follow_videos({"one": [video("new.mp4")]})
    assert labelling.said.videos[video("new.mp4")].tags == ("cat", "dog")
    assert "a.mp4 to new.mp4" in labelling.notices["renamed"]


def test_a_second_folder_keeps_the_first_ones_labels():
    Path("tags.csv").write_text(BROUGHT)
    say(opened(), "d.mp4", "cat", True)
    Path("second").mkdir()
    Path("second/e.mp4").touch()
    assert [path.stem for path in opened("tags.csv", "second").said.videos] == ["a", "b", "c", "d"]


def test_a_brought_range_beyond_the_videos_end_does_not_spoil_the_answers():
    Path("tags.csv").write_text("file,tag,start,end\na.mp4,cat,100,120\n")
    say(opened(), "a.mp4", "cat", True, (1, 2))
    assert opened().said.verdict(video("a.mp4"), "cat").ranges == ((1, 2, True), (10, 10, True))


def test_merging_keeps_every_yes():
    labelling = opened()
    say(labelling, "a.mp4", "puppy", True, (1, 3))
    say(labelling, "a.mp4", "dog", False)
    say(labelling, "b.mp4", "puppy", False)
    say(labelling, "c.mp4", "puppy", True, (1, 3))
    say(labelling, "c.mp4", "dog", True, (2, 5))
    assert labelling.rename("puppy", "DOG") == "Merged “puppy” into “dog”"
    assert list(trained_on().values()) == ["dog 0:01.0-0:03.0", "not dog", "dog 0:01.0-0:05.0"]
    assert list(labelling.said.tags) == ["dog"]


def test_awkward_names_and_tags_come_back_as_they_were(folder):
    make_videos(folder, AWKWARD_NAMES)
    labelling, tags = opened(), [*AWKWARD_TAGS, "?", "-", "no", "['a']"]
    for name, tag in zip(AWKWARD_NAMES, tags, strict=True):
        say(labelling, name, tag, True)
    wanted = {name: (tag,) for name, tag in zip(AWKWARD_NAMES, tags, strict=True)}
    assert {each.path.name: each.tags for each in read_labels("videos", "tags.csv").videos} == wanted
    assert {path.name: each.tags for path, each in opened().said.videos.items()} == wanted
    with pytest.raises(VidtagError):
        labelling.add("a\0b")


tags = st.sampled_from(["cat", "dog", "Owl", "owl"])
spans = st.sampled_from([WHOLE, (0.0, 2.5), (0.0, 4.0), (2.5, 4.0), (2.5, 10.0), (4.0, 10.0)])
answers = st.tuples(st.sampled_from(["a.mp4", "d.mp4"]), tags, st.sampled_from([True, False, None]), spans)
SOURCES = [None, BROUGHT, "file,tag,start,end\na.mp4,cat,1,3\na.mp4,cat,5,6\nb.mp4,dog,0,1\n"]


@given(st.sampled_from(SOURCES), st.lists(answers | answers | st.tuples(tags, st.none() | tags), max_size=10))
def test_any_actions_read_back_the_same_and_can_be_undone_and_redone(brought, actions):
    root = Path(tempfile.mkdtemp(dir=os.curdir)).resolve()
    make_videos(root)
    if brought:
        (root / "tags.csv").write_text(brought)
    labelling = opened(root / "tags.csv", root / "videos")

    def state():
        names = [tag.name for tag in labelling.said.tags.values()]
        return held(labelling.said.videos.values(), names), set(names)

    states = [state()]
    for action in actions:
        if len(action) == 4:
            name, tag, present, span = action
            done = say(labelling, name, tag, present, span)
            if present is not None:
                assert labelling.said.verdict(video(name, root), tag).at(span) is present
        elif (old := action[0].lower()) in labelling.said.tags:
            done = labelling.rename(*action) if action[1] else labelling.delete(old)
            assert old == (action[1] or "").lower() or old not in labelling.said.tags
        else:
            continue
        states += [state()] * bool(done)
    if labelling.table.path.exists():
        try:
            labels = read_labels(root / "videos", root / "tags.csv")
            assert held(labels.videos, labels.tags) == held(labelling.said.videos.values(), labels.tags)
            assert {tag for (_, tag), verdict in states[-1][0].items() if verdict.whole} <= set(labels.tags)
        except NoLabels:
            assert not any(verdict.whole for verdict in states[-1][0].values())
    labelling = opened(root / "tags.csv", root / "videos")
    for earlier in states[::-1]:
        assert state() == earlier
        labelling.undo()
    for later in states[1:]:
        labelling.redo()
        assert state() == later
