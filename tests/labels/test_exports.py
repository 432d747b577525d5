"""What Label Studio and BORIS export, and other cells that programs write."""

import json
from pathlib import Path

import av
import numpy as np
import pytest
from tag_files import as_csv, labels_from, lines, summaries, touch

from vidtag.errors import VidtagError
from vidtag.labels import read_labels

CHOICES = {"choices": ["cat", "dog"]}
TIMELINE = {"ranges": [{"start": 11, "end": 25}], "timelinelabels": ["cat"]}
ON_SOUND = {"start": 0.5, "end": 2, "channel": 0, "labels": ["owl"]}


@pytest.fixture(autouse=True)
def videos(in_empty_folder):
    touch("b.mp4", "c.mp4", under="v")
    with av.open("v/Café (1).mp4", "w") as file:
        stream = file.add_stream("mpeg4", rate=10, width=16, height=16)
        frames = [av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8)) for _ in range(3)]
        for frame in [*frames, None]:
            file.mux(stream.encode(frame))


@pytest.mark.parametrize(
    "name",
    [
        "/data/upload/1/2265b1f5-Café_1.mp4",
        "/data/local-files/?d=v/Caf%C3%A9%20(1).mp4",
        "https://example.org/clips/Caf%C3%A9%20(1).mp4?expires=1",
    ],
)
@pytest.mark.parametrize("options", [{}, {"tag_columns": ["choice"]}])
def test_label_studio_csv(name, options):
    header = ["annotation_id", "annotator", "choice", "created_at", "id", "lead_time", "video"]
    rows = [
        [1, 1, json.dumps(CHOICES), "2026-01-01T10:00:00Z", 1, 3.2, name],
        [2, 1, "dog", "", 2, 1, "b.mp4"],
    ]
    labels = labels_from(as_csv([header, *rows]), **options)
    assert summaries(labels) == {"Café (1).mp4": "cat; dog", "b.mp4": "dog"}


def task(name, *values, **more):
    results = [{"from_name": next(iter(value)), "value": value} for value in values]
    predictions = [{"result": [{"from_name": "guess", "value": {"choices": ["yak"]}}]}]
    return {"data": {"video": name}, "annotations": [{"result": results, **more}], "predictions": predictions}


FULL = [
    task("/data/upload/1/0a1b2c3d-Café_1.mp4", TIMELINE, ON_SOUND, {"text": ["a note"]}),
    task("b.mp4", CHOICES),
    task("c.mp4", CHOICES, was_cancelled=True),
]
MINIMAL = [
    {"video": "Café (1).mp4", "id": 1, "videoLabels": [TIMELINE], "sounds": [ON_SOUND], "annotator": 1},
    {"video": "b.mp4", "id": 2, "choice": CHOICES, "annotator": 1},
]
CSV = [["video", "videoLabels", "sounds", "choice"], ["b.mp4", "", "", json.dumps(CHOICES)]]
CSV.append(["Café (1).mp4", json.dumps([TIMELINE]), json.dumps([ON_SOUND]), ""])


@pytest.mark.parametrize(
    ("content", "name"),
    [(json.dumps(FULL), "t.json"), (json.dumps(MINIMAL), "t.json"), (as_csv(CSV), "t.csv")],
)
def test_label_studio_timelines_count_frames_from_one(content, name):
    assert summaries(labels_from(content, table=name)) == {
        "Café (1).mp4": "cat 0:01.0-0:02.5; owl 0:00.5-0:02.0",
        "b.mp4": "cat; dog",
    }


@pytest.mark.parametrize(
    "cell",
    [
        '["cat", "red fox"]',
        "['cat' 'red fox']",
        "('cat', 'red fox')",
        "[cat, red fox]",
        "{cat,red fox}",
        'c("cat", "red fox")',
        '{"taxonomy": [["cat", "red fox"]]}',
        '[{"sequence": [], "labels": ["cat"]}, {"sequence": []}, "red fox"]',
    ],
)
def test_lists_as_programs_write_them(cell):
    labels = labels_from(as_csv([["file", "tags"], ["b.mp4", cell], ["c.mp4", "[]"]]))
    assert summaries(labels) == {"b.mp4": "cat; red fox", "c.mp4": "(no tags)"}


@pytest.mark.parametrize(
    "cell", ['{"choices": ["cat", "dog"]}', "[cat, dog]", "['cat', 'dog']", '"{""cat"": 1, ""dog"": 0}"']
)
def test_no_tag_is_made_from_a_fragment(cell):
    with pytest.raises(VidtagError, match=r"line 2 has .* not a whole list"):
        labels_from(f"file,tags\nb.mp4,{cell}")


@pytest.mark.parametrize("content", ["{", "7", '[{"annotations": [1]}]', '{"extractor": "youtube"}'])
def test_other_json_is_refused(content):
    with pytest.raises(VidtagError, match="Cannot use the tag file"):
        labels_from(content, table="t.json")


OLD_BORIS = (
    "Observation id,first,,, / ,,,, / Media file(s),,,, / Player #1,b.mp4,,, / Time offset (s),0,,, / "
    "Time,Media file path,Subject,Behavior,Status / "
)
NEW_BORIS = "Observation id,Source,Time offset (s),Subject,Behavior,Behavior type,Time,Media file name / "


@pytest.mark.parametrize(
    "table",
    [
        OLD_BORIS + "1,b.mp4,one,groom,START / 2,b.mp4,two,groom,START / 3,b.mp4,one,groom,STOP / "
        "4,b.mp4,two,groom,STOP / 6,b.mp4,one,feed,POINT",
        NEW_BORIS
        + " / ".join(
            f"o,player #1:E:/b.mp4,10,{event},E:/b.mp4"
            for event in [
                "x,groom,START,11",
                "y,groom,START,12",
                "x,groom,STOP,13",
                "y,groom,STOP,14",
                "x,feed,POINT,16",
            ]
        ),
        "Observation id,Subject,Behavior,Behavior type,Start (s),Stop (s),Media file name / "
        "o,x,groom,STATE,1,3,b.mp4 / o,y,groom,STATE,2,4,b.mp4 / o,x,feed,POINT,6,6,b.mp4",
    ],
)
def test_boris(table):
    assert summaries(labels_from(lines(table))) == {
        "b.mp4": "groom 0:01.0-0:03.0, 0:02.0-0:04.0; feed 0:06.0"
    }


def test_boris_times_that_run_through_several_videos_are_not_used():
    table = OLD_BORIS + "1,b.mp4,one,groom,START / 70,c.mp4,one,groom,STOP / 80,c.mp4,one,feed,POINT"
    assert summaries(labels_from(lines(table))) == {"b.mp4": "groom", "c.mp4": "groom; feed"}


def test_boris_gives_no_times_if_the_source_is_several_videos():
    table = NEW_BORIS + "o,player #1:E:/c.mp4;E:/b.mp4,0,x,feed,POINT,70,E:/b.mp4"
    assert summaries(labels_from(lines(table))) == {"b.mp4": "feed"}


def test_boris_pairs_events_by_their_modifiers():
    header = "Behavior,Modifier #1,Status,Time,Media file name / "
    events = ["groom,head,START,1", "groom,tail,START,2", "groom,tail,STOP,3", "groom,head,STOP,4"]
    labels = labels_from(lines(header + " / ".join(f"{event},b.mp4" for event in events)))
    assert summaries(labels) == {"b.mp4": "groom 0:01.0-0:04.0, 0:02.0-0:03.0"}


def test_boris_observations_share_their_behaviours():
    Path("1.csv").write_text(lines(OLD_BORIS + "1,b.mp4,one,groom,POINT"))
    Path("2.csv").write_text(lines(OLD_BORIS + "1,c.mp4,one,feed,POINT"))
    assert [video.has("feed") for video in read_labels("v", ["1.csv", "2.csv"]).videos] == [False, True]


@pytest.mark.parametrize("status", ["START", "STOP"])
def test_an_unpaired_boris_event_is_named(status):
    with pytest.raises(VidtagError, match="'groom' on line 7 is not one of a START and a STOP"):
        labels_from(lines(f"{OLD_BORIS}1,b.mp4,one,groom,{status}"))
