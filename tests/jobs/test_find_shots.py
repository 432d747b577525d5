import csv

import cv2
import films
from command import json_lines, vidtag

import vidtag as api


def test_shots_and_their_pictures(library):
    films.write(library / "clip.mp4", films.story(shots=(("red", 30), ("blue", 30), ("green", 30)), seed=99))
    films.write("clip.mp4", films.shot("violet", 10))
    first, second = json_lines("shots", "videos/clip.mp4", "clip.mp4", "--save-keyframes", "é/k")
    assert [(shot["start"], shot["end"]) for shot in first["shots"]] == [(0, 1.2), (1.2, 2.4), (2.4, 3.6)]
    images = [each["image"] for result in (first, second) for s in result["shots"] for each in s["keyframes"]]
    assert images == [f"é/k/{name}.jpg" for name in ("clip-001", "clip-002", "clip-003", "clip~2-001")]
    assert [cv2.imread(image).mean(axis=(0, 1)).argmax() for image in images[:3]] == [2, 0, 1]
    rows = list(csv.DictReader(vidtag("shots", "clip.mp4", "--format", "csv").stdout.splitlines()))
    assert [(row["start"], row["end"]) for row in rows] == [("0.0", "0.4")]


def test_shots_are_found_and_saved_where_they_were_asked_for(library, monkeypatch):
    results = api.find_shots("videos/red-blue.mp4", save_keyframes="k")
    monkeypatch.chdir(library)
    (result,) = results
    assert (library.parent / result.shots[0].keyframes[0].image).is_file()
