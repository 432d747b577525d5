"""Who gets in, what is served, and what becomes of a model that was there before."""

import shlex
import shutil
import sys
import time
from pathlib import Path

import films
import psutil
import pytest
from command import vidtag

import vidtag as package
from vidtag.stamps import hash_files


def test_only_the_owner_gets_in_and_only_to_the_library(library, review, monkeypatch):
    recorder = Path("browser.py").absolute()
    recorder.write_text(f"#!{sys.executable}\nimport sys; print(sys.argv[1], file=open('opened', 'w'))")
    recorder.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(recorder))
    (library / "red-blue.mp4").rename("elsewhere.mp4")
    Path("tags.csv").write_text(Path("tags.csv").read_text().replace("red-blue", "elsewhere"))
    server = review("videos", "--features", "classic", browser=True)
    server.settled()
    digest = server.videos()["blue-red.mp4"]
    listening = [
        c.laddr.ip for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]

    refused = [
        {},
        {"Cookie": f"vidtag-{server.port}=wrong\xe9"},
        server.cookie | {"Host": f"example.org:{server.port}"},
        server.cookie | {"Origin": "http://example.org"},
        server.cookie | {"Origin": "http://127.0.0.1:1"},
        server.cookie | {"Origin": "null"},
        server.cookie | {"Sec-Fetch-Site": "same-site"},
    ]
    for headers in refused:
        for path in ("/", "/static/main.js", "/api/state", f"/media/{digest}/file", "/nothing"):
            assert server.request(path, headers).status == 403
        assert server.request("/api/add", headers, '{"tag": "x"}').status == 403
    assert "x" not in [tag["name"] for tag in server.get("state")["tags"]]
    assert server.request(f"/?token={server.token}", {"Host": "example.org"}).status == 403
    assert "HttpOnly" in server.request(f"/?token={server.token}", {}).getheader("Set-Cookie")

    # The browser's command line gets a token that works once.
    while not Path("opened").exists() or not (address := Path("opened").read_text().strip()):
        time.sleep(0.1)
    assert server.token not in address
    assert [server.request("/?" + address.split("?")[1], {}).status for _ in range(2)] == [200, 403]

    outside = hash_files([Path("elsewhere.mp4")])
    for path in (f"/media/{outside}/file", "/media/..%2Ftags.csv/file", "/static/..%2Fapi.py", "/tags.csv"):
        assert server.request(path).status == 404
    part = server.request(f"/media/{digest}/file", server.cookie | {"Range": "bytes=10-19"})
    assert (part.status, part.data) == (206, (library / "blue-red.mp4").read_bytes()[10:20])
    for body in (
        "[]",
        "{",
        '{"tag": 1}',
        '{"tag": "a", "answers": [{"video": 1}]}',
        '{"tag": " ", "answers": []}',
    ):
        assert server.request("/api/answer", body=body).status == 400
    assert server.request("/api/threshold?tag=red&value=nan").status == 400

    # A file that goes bad costs its pictures, and nothing more.
    assert server.request(f"/media/{digest}/frame/0").data.startswith(b"\xff\xd8")
    (library / "blue-red.mp4").write_bytes(b"no longer a video")
    assert server.request(f"/media/{digest}/frame/1").status == 400
    assert server.request(f"/media/{digest}/preview").status == 400
    server.answer("red", True, "blue-red.mp4")
    server.settled()
    assert outside in package.load().trained_on

    assert "Another `vidtag review`" in vidtag("review", "videos", "--no-browser", status=2).stderr
    assert "in use" in vidtag("review", "videos", "--port", server.port, status=2).stderr


@pytest.fixture
def trained(library):
    """The bytes of a model that the person trained, where `vidtag tag` finds it."""
    package.train("videos", "tags.csv", features="classic").save()
    return Path("models/default.vidtag").read_bytes()


def test_a_trained_model_is_replaced_only_after_an_answer_and_is_kept(trained, review):
    server = review("videos")
    server.settled()
    assert Path("models/default.vidtag").read_bytes() == trained
    for name in ("red-blue.mp4", "red-green.mp4", "blue-red.mp4"):
        server.answer("first", name.startswith("red"), name)
        server.settled()
    server.post("threshold", tag="red", value=0.25)
    server.stop()  # at once: the last change must still reach the model
    assert package.load().thresholds["red"] == 0.25 and "first" in package.load().tags
    assert [path.read_bytes() for path in Path("models").glob("*kept*")] == [trained]


def test_a_second_folder_adds_to_the_model_of_the_first(trained, review, cache_folder):
    Path("second").mkdir()
    films.write("second/new.mp4", films.story(shots=(("red", 26), ("blue", 26)), seed=40))
    server = review("second")
    assert [tag["name"] for tag in server.settled()["tags"]] == ["blue", "green", "red", "violet"]
    assert server.get("videos")["moments"][0]["tags"] == ["blue", "red"]
    server.post("rename", tag="violet", value="purple")
    server.answer("green", False, "new.mp4")
    server.stop()
    model = package.load()
    assert len(model.trained_on) == 13
    assert dict(zip(model.tags, (each["examples"] for each in model.figures), strict=True))["purple"] == 6

    # Once the first folder's keyframes have left the cache, a poorer model does not take its place.
    shutil.rmtree(cache_folder)
    before = Path("models/default.vidtag").read_bytes()
    for seed, colour in enumerate(["red", "red", "blue"]):
        films.write(f"second/{seed}.mp4", films.story(shots=((colour, 26),), seed=50 + seed))
    server = review("second")
    server.settled()
    server.answer("red", True, "0.mp4", "1.mp4")
    server.answer("red", False, "2.mp4")
    assert "default.review.vidtag" in server.settled()["notices"][-1]
    assert Path("models/default.vidtag").read_bytes() == before


def test_labels_are_found_from_inside_the_folder_and_in_folders_that_were_trained_on(
    library, review, monkeypatch
):
    Path("tags.csv").unlink()
    server = review("videos", "--features", "classic")
    server.settled()
    server.answer("red", True, "red-blue.mp4")
    server.stop()
    monkeypatch.chdir(library)
    assert review(".", "--features", "classic").settled()["tags"][0]["yes"] == 1

    monkeypatch.chdir(library.parent)
    for video in library.glob("*.mp4"):
        Path("sorted/by colour", video.name.split("-")[0]).mkdir(parents=True, exist_ok=True)
        shutil.copy(video, Path("sorted/by colour", video.name.split("-")[0]))
    monkeypatch.chdir("sorted")
    package.train("by colour", features="classic").save()
    assert [tag["yes"] for tag in review("by colour").settled()["tags"]] == [3] * 4


@pytest.mark.parametrize("brought", ["table", "folders"])
def test_the_train_command_under_export_learns_the_labels_of_the_app(brought, library, review):
    videos = sorted(library.glob("*.mp4"))
    if brought == "table":
        rows = (f"{video.name},{video.stem.replace('-', ',')}" for video in videos[1:])
        Path("tags.csv").write_text("\n".join(["file,tags,first", *rows]))
        labels = ["--tag-column", "first"]
    else:
        for video in videos[1:]:
            Path("sorted", colour := video.stem.split("-")[1]).mkdir(parents=True, exist_ok=True)
            shutil.move(video, Path("sorted", colour))
        videos, labels = videos[:1], ["--labels", "sorted"]
    server = review(*videos, *labels, "--features", "classic")
    server.settled()
    server.answer("green", True, videos[0].name)
    server.post("describe", tag="red", value="a red wall")
    server.settled()
    _, *arguments = shlex.split(server.get("exports")["train"])
    vidtag(*arguments, "-o", "again.vidtag")
    again, own = package.load("again.vidtag").trained_on, package.load().trained_on
    assert len(own) == 12
    assert {video: again[video]["tags"] for video in again} == {video: own[video]["tags"] for video in own}
