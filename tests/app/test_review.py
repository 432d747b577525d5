"""`vidtag review` in a real browser, against the real server."""

import re
import shutil
from pathlib import Path

import films
import pytest
import tiny_encoder
from command import json_lines
from playwright.sync_api import expect

import vidtag
from vidtag.labels import read_labels

MARKUP = "<img src=x onerror=fail()> & a name that is long enough to need several lines on a phone"
ON_SCREEN = """video => {
    const canvas = new OffscreenCanvas(16, 9).getContext("2d");
    canvas.drawImage(video, 0, 0, 16, 9);
    const { data } = canvas.getImageData(4, 3, 10, 5);
    const mean = channel => data.filter((_, at) => at % 4 === channel).reduce((a, b) => a + b) / 50;
    return [video.currentTime, ...[0, 1, 2].map(mean)];
}"""


def opened(page, server):
    page.goto(server.address)
    expect(page.locator(".group").first).to_be_visible()
    return page


def said(tag):
    """What `vidtag train` would read about a tag: by video, whether it has it, and the ranges."""
    found = {}
    for video in read_labels("videos", "tags.csv").videos:
        ranges = [(each.start, each.end, each.present) for each in video.ranges if each.tag == tag]
        if ranges or video.has(tag) is not None:
            found[video.path.name] = video.has(tag), ranges
    return found


def saved(page):
    expect(page.locator(".status")).to_contain_text("Saved")


def new_tag(page, name):
    page.get_by_label("New tag").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator(".tile")).to_have_count(12)


def shows_red(tile):
    """The films are named for their two shots, each of about a second."""
    name, time = tile.evaluate("tile => [tile.moment.name, tile.moment.time]")
    return Path(name).stem.split("-")[time > 1.04] == "red"


def test_from_no_labels_to_a_model_that_tag_finds(library, review, new_page, monkeypatch):
    tiny_encoder.use(monkeypatch)
    Path("tags.csv").unlink()
    (library / "broken.mp4").write_text("not a video")
    server = review("videos", "--features", "classic+siglip2")
    page = opened(new_page(), server)
    assert "token" not in page.url
    server.settled()
    expect(page.locator(".group h2").first).not_to_be_empty()
    page.get_by_role("link", name="Videos 12").click()
    expect(page.locator("summary")).to_have_text("1 file could not be read")

    page.get_by_label("Search").fill("red")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Name of the tag")).to_have_value("red")
    page.locator(".tile").first.get_by_label("More like this").click()
    expect(page.locator("h1")).to_have_text("Moments like that one")
    page.locator(".tile").first.get_by_role("button", name="Yes").click()
    expect(page.locator(".toast")).to_contain_text("First name the tag")
    assert not Path("tags.csv").exists()

    # A screen by keyboard, which brings the next; then some by mouse, and the rest at once.
    new_tag(page, "red")
    first = page.locator(".tile").first.element_handle()
    for key in ["y" if shows_red(tile) else "n" for tile in page.locator(".tile").all()]:
        page.keyboard.press(key)
    first.wait_for_element_state("hidden")
    assert len(said("red")) == 12
    for tile in filter(shows_red, page.locator(".tile").all()):
        tile.get_by_role("button", name="Yes").click()
        expect(tile.get_by_role("button", name="Yes")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Rest are no").click()
    expect(page.get_by_text("Every video has an answer")).to_be_visible()
    assert {name: has for name, (has, _) in said("red").items()} == {
        path.name: "red" in path.name for path in library.glob("*-*")
    }
    expect(page.get_by_label("Trust")).to_contain_text("6 yes · 6 no")
    expect(page.get_by_label("Trust")).to_contain_text("biased")

    page.keyboard.press("Control+z")
    expect(page.locator(".toast")).to_contain_text("Undone: no for “red”")
    assert None in [has for has, _ in said("red").values()]
    page.get_by_label("Redo").click()
    expect(page.locator(".toast")).to_contain_text("Redone")

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as started:
        page.get_by_role("button", name="CSV", exact=True).click()
    rows = started.value.path().read_text()
    assert "videos/red-blue.mp4,red,ok" in rows and "videos/blue-green.mp4,,ok" in rows
    films.write("new.mp4", films.story(shots=(("blue", 26), ("red", 26)), seed=40))
    films.write("other.mp4", films.story(shots=(("blue", 26), ("green", 26)), seed=41))
    new, other = json_lines("tag", "new.mp4", "other.mp4")
    assert new["scores"]["red"] > other["scores"]["red"]


def test_one_video_its_ranges_and_managing_tags(library, review, new_page):
    films.write(library / "old.avi", films.story(), "mpeg4")
    films.write(library / "long.avi", films.story(shots=(("blue", 70), ("violet", 70))), "mpeg4", rate=1)
    table = Path("tags.csv").read_text().replace("blue-green.mp4,blue;green", "blue-green.mp4,blue;green;red")
    Path("tags.csv").write_text(table)
    server = review("videos", "--features", "classic")
    page = opened(new_page(), server)
    server.settled()

    # A long video is converted a part at a time.
    page.get_by_role("link", name="Videos 14").click()
    page.get_by_role("article", name="long.avi").locator(".picture").click()
    for share, part, colour in ((0.9, 60, "violet"), (0.1, 0, "blue")):
        timeline = page.locator(".timeline").first
        timeline.click(position={"x": share * timeline.bounding_box()["width"], "y": 10})
        expect(page.locator("video")).to_have_attribute("src", re.compile(rf"preview\?time={part}#"))
        page.wait_for_function("() => document.querySelector('video').readyState > 1")
        time, *pixel = page.locator("video").evaluate(ON_SCREEN)
        assert (
            pixel == pytest.approx(films.COLOURS[colour], abs=35) and 0 <= part + time - 140 * share + 1 < 30
        )
    page.keyboard.press("Escape")

    page.get_by_role("article", name="old.avi").locator(".picture").click()
    player, row = page.locator("video"), page.get_by_role("group", name="red")
    expect(player).to_have_js_property("videoWidth", 160)
    assert "/preview" in player.evaluate("video => (video.pause(), video.currentSrc)")
    page.locator(".viewer .picture").first.click()
    expect(player).to_have_js_property("seeking", False)
    assert player.evaluate("video => video.currentTime") < films.CUTS[0]

    def drag(start, end):
        box = row.locator(".timeline").bounding_box()
        x, y = [box["x"] + box["width"] * time / films.DURATION for time in (start, end)], box["y"] + 15
        page.mouse.move(x[0], y)
        page.mouse.down()
        page.mouse.move(x[1], y, steps=3)
        page.mouse.up()

    drag(0.2, 1.0)
    expect(row.get_by_label("End")).to_have_value("0:01.0")
    drag(1.0, 1.5)
    expect(row.get_by_label("End")).to_have_value("0:01.5")
    row.get_by_label("Start").fill("0,5")
    page.keyboard.press("Enter")
    expect(row.get_by_label("Start")).to_have_value("0:00.5")
    assert said("red")["old.avi"] == (True, [(0.5, 1.5, True)])
    row.get_by_label("Remove range").click()
    expect(row.locator(".range")).to_have_count(0)
    assert "old.avi" not in said("red")
    page.keyboard.press("Escape")

    page.locator("aside").get_by_text("red").click()
    page.get_by_role("link", name="Disagrees with my label").click()
    doubted = page.locator(".tile").first
    expect(doubted).to_have_attribute("aria-label", "videos/blue-green.mp4")
    doubted.get_by_role("button", name="No", exact=True).click()
    saved(page)
    assert said("red")["blue-green.mp4"] == (False, [])

    page.locator("aside").get_by_text("violet").click()
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_text("Nearest below the threshold")).to_be_visible()
    page.get_by_label("Threshold").fill("0.01")
    expect(page.locator(".setting [role=status]")).to_contain_text(" in, 0 out")
    page.get_by_role("button", name="Use this threshold").click()
    expect(page.get_by_role("button", name="Let vidtag choose")).to_be_visible()
    page.get_by_label("Description").fill("a purple wall")
    page.get_by_label("New name").fill("purple")
    page.get_by_role("button", name="Rename").click()
    expect(page.locator("h1")).to_have_text("purple")
    expect(page.get_by_label("Description")).to_have_value("a purple wall")
    page.get_by_label("New name").fill("BLUE")
    page.get_by_role("button", name="Merge").click()
    expect(page.locator("h1")).to_have_text("blue")
    assert sum(bool(has) for has, _ in said("blue").values()) == 10
    page.get_by_role("button", name="Delete tag").click()
    expect(page.locator(".toast")).to_contain_text("Deleted")
    assert read_labels("videos", "tags.csv").tags == ["green", "red"]
    for _ in range(2):
        page.get_by_label("Undo").click()
    expect(page.locator("aside").get_by_text("purple")).to_be_visible()
    server.settled()
    assert vidtag.load().thresholds["purple"] == 0.01 and Path("tags.csv").read_text() == table


def test_two_tabs_a_killed_server_and_a_moved_video(library, review, new_page):
    Path("tags.csv").unlink()
    server = review("videos", "--features", "classic")
    page = opened(new_page(), server)
    server.settled()
    new_tag(page, "one")
    first, second = (tile.get_attribute("aria-label") for tile in page.locator(".tile").all()[:2])
    page.keyboard.press("y")
    expect(page.locator(".tile.yes")).to_have_count(1)
    other = page.context.new_page()
    other.goto(page.url.replace("?", "?feed=answered&"))
    other.get_by_role("article", name=first).get_by_role("button", name="No", exact=True).click()
    page.bring_to_front()
    expect(page.locator(".tile.no")).to_have_attribute("aria-label", first)
    page.get_by_label("New tag").fill("half ty")

    server.process.kill()
    server.process.wait()
    page.get_by_role("article", name=second).get_by_role("button", name="Yes").click()
    expect(page.get_by_role("alert")).to_contain_text("not saved yet")
    assert page.locator(".tile.yes").count() == 0 and list(said("one")) == [Path(first).name]
    (library / "deeper").mkdir()
    shutil.move(first, library / "deeper" / "renamed.mp4")

    server = review(library, "--features", "classic", port=server.port)
    opened(other, server)
    expect(other.get_by_label("New tag")).to_have_value("half ty")
    expect(page.locator(".tile.yes")).to_have_count(1)
    server.settled()
    assert {name: has for name, (has, _) in said("one").items()} == {
        "renamed.mp4": None,
        Path(second).name: True,
    }


def test_videos_appear_as_they_are_read_and_a_hung_decoder_holds_up_nothing(
    library, review, new_page, faults
):
    films.write(library / "hang.mp4", films.story() * 3)
    page = opened(new_page(), review("videos", "--features", "classic"))
    expect(page.get_by_text("Read 12 of 13 videos")).to_be_visible()
    new_tag(page, "early")
    page.keyboard.press("y")
    expect(page.locator(".tile.yes")).to_have_count(1)
    assert len(said("early")) == 1


def test_a_phone(library, review, new_page):
    shutil.move(library / "red-blue.mp4", library / f"{MARKUP}.mp4")
    Path("tags.csv").unlink()
    server = review("videos", "--features", "classic")
    page = new_page(
        viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True, color_scheme="dark"
    )
    opened(page, server)
    server.settled()

    def check():
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        small = """targets => targets.filter(each => each.checkVisibility())
            .filter(each => Math.min(each.offsetWidth, each.offsetHeight) < 44).map(each => each.outerHTML)"""
        assert page.locator("button, select, input, nav a").evaluate_all(small) == []

    check()
    page.get_by_label("Tags", exact=True).tap()
    new_tag(page, MARKUP)
    check()
    assert page.locator("h1").evaluate("title => title.scrollWidth <= title.clientWidth")
    page.get_by_role("button", name="Rest are no").tap()
    expect(page.locator(".tile.no").first).to_be_visible()
    assert 0 < len(said(MARKUP)) < 12  # only those that had been on the screen
    tile = page.get_by_role("article", name=MARKUP)
    saved(page)
    tile.get_by_role("button", name="Yes").tap()
    expect(tile).to_contain_class("yes")
    tile.locator(".picture").tap()
    expect(page.locator(".viewer .chip")).to_have_text(MARKUP)
    check()
    assert said(MARKUP)[f"{MARKUP}.mp4"][0] is True
