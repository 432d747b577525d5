"""Make docs/review.png from the sample videos. Needs Playwright and the chromium program."""

import shutil
from pathlib import Path
from subprocess import run
from sys import executable
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent
PICTURE = ROOT / "docs" / "review.png"


def main() -> None:
    vidtag = Path(executable).with_name("vidtag")
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        model, report = Path(folder, "model.vidtag"), Path(folder, "report.html")
        train = ["train", "sample_videos", "sample_videos/tags.csv", "--features", "classic", "-o", model]
        for arguments in (train, ["tag", "sample_videos", "--model", model, "-o", report]):
            run([vidtag, *arguments], cwd=ROOT, check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1180, "height": 700})
        page.goto(report.as_uri())
        page.select_option("#order", "name")
        page.fill("#search", "cat")
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
