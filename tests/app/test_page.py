"""The review page in a real Chromium."""

import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright
from tagged_videos import AWKWARD_NAMES, AWKWARD_TAGS, failed, tagged, write_clip, written

from vidtag import export
from vidtag.cells import csv_line, join_tags, protect
from vidtag.labels import read_labels

TAGS = ["cat", "dog", "owl"]
SCORES = {"sure.mp4": (0.99, 0.9, 0.01), "doubt.mp4": (0.52, 0.2, 0.1), "none.mp4": (0.1, 0.4, 0.0)}
VIDEOS = [
    failed("bad.mp4"),
    *(tagged(name, dict(zip(TAGS, row, strict=True))) for name, row in SCORES.items()),
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or if anything is fetched from beyond this disk."""
    problems = []
    with browser.new_context(offline=True, viewport={"width": 1200, "height": 700}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or problems.append(sent.url))
        yield page
    assert problems == []


@pytest.fixture
def show(page, tmp_path):
    def show(videos=VIDEOS, tags=TAGS, name="report.html"):
        (tmp_path / name).write_text(written("html", videos, tags, tmp_path), "utf-8")
        page.goto((tmp_path / name).as_uri())

    return show


def names(page):
    return page.locator(".card h2").all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def download(page):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download tags.csv").click()
    assert started.value.suggested_filename == "tags.csv"
    return started.value.path().read_bytes().decode()


def test_cards_come_least_certain_first_with_their_evidence(page, show):
    show()
    assert names(page) == ["doubt.mp4", "none.mp4", "sure.mp4", "bad.mp4"]
    card = page.locator(".card").first
    assert card.locator(".score").all_text_contents() == ["0.52", "0.20", "0.10"]
    assert card.locator(".on .chip").all_text_contents() == ["cat"]
    expect(card.locator("img").last).to_have_js_property("naturalWidth", 160)
    assert card.locator(".on .ranges").evaluate("e => [e.getBBox().x, e.getBBox().width]") == [2, 2]
    expect(page.locator(".card.error")).to_contain_text("not a video")


def test_filters(page, show):
    show()
    page.locator("#tags").get_by_text("dog").click()
    assert names(page) == ["sure.mp4"]
    page.get_by_label("Score at least").first.fill("300")
    assert names(page) == ["none.mp4", "sure.mp4"]
    page.get_by_text("Any tag").click()
    page.get_by_label("Search").fill("CAT dou")
    assert names(page) == ["doubt.mp4"]
    page.get_by_label("Search").fill("")
    page.get_by_label("Show").select_option("untagged")
    assert names(page) == ["none.mp4"]


def test_keyboard_reviews_survive_a_reload_and_guesses_are_left_out_unless_asked_for(page, show):
    show()
    press(page, "d")
    expect(page.locator("#notice")).to_contain_text("No video is reviewed")
    press(page, "1", "2", "a")
    page.keyboard.type("OWL, red fox\n")
    press(page, "Enter", "Enter", "1", "u")
    page.reload()
    reviewed = "doubt.mp4,dog;owl;red fox\nnone.mp4,\n"
    assert download(page) == f"file,tags\n{reviewed}"
    page.locator("#scope").select_option("all")
    assert download(page) == f"file,tags\nsure.mp4,cat;dog\n{reviewed}"


def test_mouse_reviews(page, show):
    show()
    card = page.get_by_role("article", name="sure.mp4")
    card.get_by_label("Reject dog").click()
    card.get_by_label("Accept owl").click()
    expect(card).to_contain_text("In tags.csv: cat; owl")
    assert download(page) == "file,tags\nsure.mp4,cat;owl\n"


def test_reviews_follow_a_retrained_report_and_no_other(page, show):
    def reviewed():
        return page.locator(".card.reviewed").count()

    show()
    press(page, "Enter")
    show(name="other.html")
    assert reviewed() == 0
    show([replace(video, bag=replace(video.bag, digest="edited")) for video in VIDEOS])
    assert reviewed() == 0
    show([tagged("doubt.mp4", {"red": 0.9})], ["red"])
    assert reviewed() == 0
    show([tagged("doubt.mp4", dict.fromkeys(["fox", *TAGS], 0.9))], ["fox", *TAGS])
    assert download(page) == "file,tags\ndoubt.mp4,cat\n"


def test_two_tabs_share_their_reviews(page, show):
    show()
    other = page.context.new_page()
    other.goto(page.url)
    press(other, "j", "Enter")
    press(page, "Enter")
    expect(page.locator(".card.reviewed")).to_have_count(2)


def test_a_browser_that_cannot_save_says_so_and_still_downloads(page, show):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    show()
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    assert download(page) == "file,tags\ndoubt.mp4,cat\n"


def test_awkward_text_stays_text_and_trains_as_it_is(page, show, tmp_path):
    tags = [*AWKWARD_TAGS, "</script><img src=x onerror=fail()>", "<!--", "__proto__", r"\udce9"]
    wanted = {name: [tag] for name, tag in zip(AWKWARD_NAMES, tags, strict=True)} | {"all.mp4": tags}
    show([tagged(name, {tag: 0.9 * (tag in own) for tag in tags}) for name, own in wanted.items()], tags)
    assert page.locator("#tags .name").all_text_contents()[1:] == tags
    page.locator("#scope").select_option("all")
    text = download(page)
    lines = [csv_line([protect(name), protect(join_tags(own))]) for name, own in wanted.items()]
    assert text == "\n".join(["file,tags", *lines, ""])

    for name in wanted:
        (tmp_path / name).touch()
    (tmp_path / "tags.csv").write_bytes(text.encode())
    labels = read_labels(tmp_path, tmp_path / "tags.csv")
    assert {video.path.name: list(video.tags) for video in labels.videos} == wanted


def test_a_click_plays_from_that_moment(page, show, tmp_path):
    (tmp_path / "my videos").mkdir()
    clip = write_clip(tmp_path / "a.webm", "libvpx").rename(tmp_path / "my videos" / "50% #1?.webm")
    show([tagged(clip, {"cat": 0.6}), tagged("gone.mp4", {"cat": 0.9})], ["cat"])
    for target, moment in ((".picture >> nth=2", 5), (".timeline >> nth=0", 3)):
        page.locator(target).click()
        page.wait_for_function("document.querySelector('video').played.length")
        assert page.locator("video").evaluate("v => v.played.start(0)") == pytest.approx(moment, abs=0.1)
        press(page, "Escape")
    press(page, "j", "p")
    expect(page.get_by_text("go to 0:03.0")).to_be_visible()


def test_a_long_list_is_drawn_a_page_at_a_time(page, show):
    show([tagged(f"{number}.mp4", {"cat": 0.9}) for number in range(90)], ["cat"])
    assert len(names(page)) == 40
    page.get_by_role("button", name="Next").click()
    press(page, "k", "Enter")
    expect(page.locator(".current h2")).to_have_text("40.mp4")
    assert download(page) == "file,tags\n39.mp4,cat\n"


def test_no_videos(page, show):
    show([])
    expect(page.get_by_text("No video matches")).to_be_visible()


def test_a_long_video_with_many_tags_takes_little_room_and_keeps_its_peak():
    tags = [f"tag {number}" for number in range(300)]
    video = tagged("long.mp4", dict.fromkeys(tags, 0.1) | {"tag 7": 0.987}, keyframes=1800)
    text = written("html", [video], tags)
    assert len(text) - len(written("html", [], tags)) < 60_000
    assert '"7":{"levels":[987,99,' in text


def test_the_download_holds_the_first_labels_and_the_corrections(page, tmp_path):
    videos = [replace(video, bag=replace(video.bag, digest=video.result.path)) for video in VIDEOS]
    labelled = {"sure.mp4": {"tags": ["cat", "rare"], "group": 0}, "none.mp4": {"tags": [], "group": None}}
    with (tmp_path / "report.html").open("w", encoding="utf-8") as out:
        export.write("html", videos, out, export.Context(TAGS, [0.5] * 3, tmp_path, labelled))
    page.goto((tmp_path / "report.html").as_uri())
    press(page, "2", "j", "1", "u")
    page.reload()
    assert download(page).splitlines() == [
        "file,tags,group",
        "sure.mp4,cat;rare,group-0",
        "doubt.mp4,cat;dog,",
        "none.mp4,,",
    ]
