"""Make docs/review.png by teaching the sample videos' tags in the app. Needs Playwright and chromium."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, expect, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
SAMPLES, PICTURE = ROOT / "sample_videos", ROOT / "docs" / "review.png"
LABELLED = 14


def teach(page: Page) -> None:
    """Some clips come labelled. The picture shows a screen of the others, partly answered."""
    expect.set_options(timeout=600_000)
    expect(page.get_by_role("link", name="Videos 25")).to_be_visible()
    page.locator("aside").get_by_text("cat").click()
    tiles = page.locator(".tile")
    expect(tiles).to_have_count(12)
    for tile in tiles.all()[:6]:
        page.keyboard.press("y" if tile.evaluate("tile => tile.moment.score > 0.5") else "n")
    expect(page.locator(".tile.yes, .tile.no")).to_have_count(6)
    expect(page.locator(".tile img[src*=frame]")).to_have_count(12)
    expect(page.locator(".status")).to_have_text("Saved")


def main() -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        Path(folder, "videos").mkdir()
        for video in SAMPLES.glob("*.mp4"):
            shutil.copy(video, Path(folder, "videos"))
        with (SAMPLES / "tags.csv").open() as source, Path(folder, "tags.csv").open("w") as table:
            csv.writer(table).writerows(list(csv.reader(source))[: 1 + LABELLED])
        command = [sys.executable, "-m", "vidtag", "review", "videos", "--no-browser"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1240, "height": 842})
                page.goto(server.stdout.readline())
                teach(page)
                page.screenshot(path=PICTURE)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
