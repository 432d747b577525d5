"""The read-only page, opened from the disk in a real Chromium."""

import json
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from tagged_videos import AWKWARD_NAMES, AWKWARD_TAGS, failed, labelled, tagged, write_clip, written

from vidtag.labels import read_labels

TAGS = ["cat", "dog", "owl"]
SCORES = {"sure.mp4": (0.99, 0.9, 0.01), "doubt.mp4": (0.52, 0.2, 0.1), "none.mp4": (0.1, 0.4, 0.0)}
VIDEOS = [
    failed("bad.mp4"),
    *(tagged(name, dict(zip(TAGS, row, strict=True))) for name, row in SCORES.items()),
    labelled("mine.mp4", dict.fromkeys(TAGS, 0.99), ["cat", "rare"]),
]
# What version 0.1 left in the browser after a review of doubt.mp4, of none.mp4, and of a video now gone.
OLD_STORAGE = {
    "vidtag PAGE 4931f724825eb628": '{"tags":["dog","a,b"],"vocabulary":"vidtag tags 3520784307"}',
    "vidtag PAGE 98a0341d15922840": '{"tags":["cat"],"vocabulary":"vidtag tags 3520784307"}',
    "vidtag PAGE b5e6615ad76ecbc1": '{"tags":[],"vocabulary":"vidtag tags 3520784307"}',
    "vidtag tags 3520784307": '["cat","dog","owl"]',
}


@pytest.fixture
def page(new_page):
    return new_page(offline=True)


@pytest.fixture
def show(page, tmp_path):
    def show(videos=VIDEOS, tags=TAGS):
        (tmp_path / "report.html").write_text(written("html", videos, tags, tmp_path), "utf-8")
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator("h1")).to_contain_text("video")

    return show


def names(page):
    return page.locator(".card h2").all_text_contents()


def test_cards_show_their_evidence_and_can_be_filtered(page, show):
    show()
    expect(page.locator("main")).to_contain_text("vidtag review")
    assert page.get_by_role("button", name="Download").count() == 0
    card = page.get_by_role("article", name="doubt.mp4")
    assert card.locator(".score").all_text_contents() == ["52%", "20%", "10%"]
    assert card.locator(".chosen .chip").all_text_contents() == ["cat"]
    expect(card.locator("img").last).to_have_js_property("naturalWidth", 160)
    assert card.locator(".chosen path").last.evaluate("e => [e.getBBox().x, e.getBBox().width]") == [2, 2]
    card = page.get_by_role("article", name="mine.mp4")
    assert card.locator(".chosen .chip").all_text_contents() == ["cat", "rare"]
    expect(page.get_by_role("article", name="bad.mp4")).to_contain_text("not a video")

    page.get_by_label("Order").select_option("Least certain first")
    assert names(page)[:2] == ["doubt.mp4", "none.mp4"]
    page.locator("aside").get_by_text("dog").click()
    assert names(page) == ["sure.mp4"]
    page.get_by_label("Score at least").fill("0.3")
    assert names(page) == ["none.mp4", "sure.mp4", "mine.mp4"]
    page.locator("aside").get_by_text("All", exact=True).click()
    page.get_by_label("Search").fill("CAT dou")
    assert names(page) == ["doubt.mp4"]
    page.get_by_label("Search").fill("")
    page.get_by_label("Show").select_option("Without tags")
    assert names(page) == ["none.mp4"]


def test_reviews_that_the_released_page_left_can_be_downloaded_and_trained_on(page, show, tmp_path):
    show()
    stored = {key.replace("PAGE", str(tmp_path / "report.html")): value for key, value in OLD_STORAGE.items()}
    page.evaluate("stored => Object.assign(localStorage, stored)", stored)
    page.reload()
    expect(page.locator(".notice")).to_contain_text("holds 2 reviews")
    expect(page.locator(".notice")).to_contain_text("1 review of videos that are not on this page")
    with page.expect_download() as started:
        page.get_by_role("button", name="Download reviews.csv").click()
    started.value.save_as(tmp_path / "reviews.csv")
    for video in VIDEOS:
        (tmp_path / video.result.path).touch()
    found = {each.path.name: each.tags for each in read_labels(tmp_path, tmp_path / "reviews.csv").videos}
    assert found == {"doubt.mp4": ("dog", "a,b"), "none.mp4": (), "mine.mp4": ("cat", "rare")}
    assert json.loads(page.evaluate("JSON.stringify(localStorage)")) == stored

    show([replace(video, bag=replace(video.bag, digest="edited")) for video in VIDEOS])
    assert page.get_by_role("button", name="Download").count() == 0


def test_awkward_text_stays_text_and_a_long_list_is_drawn_in_parts(page, show):
    tags = [*AWKWARD_TAGS, "</script><img src=x onerror=fail()>", "<!--", "__proto__", "{{ 1 }}"]
    show([tagged(name, dict.fromkeys(tags, 0.9)) for name in AWKWARD_NAMES * 3], tags)
    assert page.locator("aside .name").all_text_contents()[1:] == tags
    assert names(page)[:11] == AWKWARD_NAMES[:11] and len(names(page)) == 40
    page.get_by_role("button", name="Show more").click()
    assert len(names(page)) == 45
    show([])
    expect(page.get_by_text("No video matches")).to_be_visible()


def test_a_click_plays_from_that_moment(page, show, tmp_path):
    (tmp_path / "my videos").mkdir()
    clip = write_clip(tmp_path / "a.webm", "libvpx").rename(tmp_path / "my videos" / "50% #1?.webm")
    show([tagged(clip, {"cat": 0.6}), tagged("gone.mp4", {"cat": 0.9})], ["cat"])
    for target, moment in ((".picture >> nth=2", 5), (".timeline >> nth=0", 3)):
        page.locator(target).click()
        page.wait_for_function("document.querySelector('video').played.length")
        assert page.locator("video").evaluate("v => v.played.start(0)") == pytest.approx(moment, abs=0.1)
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_have_count(0)
    page.get_by_label("Play cat").last.press("Enter")
    expect(page.get_by_text("go to 0:03.0")).to_be_visible()
