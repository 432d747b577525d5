"""One self-contained page on which to look at results and correct them.

The file holds, in order: the markup, each video's data, the script, and the pictures.
With the pictures last, a large page can be used before the browser has read all of it.
"""

import shutil
from base64 import b64encode
from collections.abc import Iterable
from importlib.resources import files
from string import Template
from tempfile import TemporaryFile
from typing import TextIO

from vidtag.export import Context
from vidtag.export.cards import card, choose_keyframes, thousandths
from vidtag.results import TaggedVideo
from vidtag.text import json_line

_SCRIPTS = ("reviews.js", "labels.js", "filters.js", "cards.js", "player.js", "page.js")
# As the page grows, later videos get fewer pictures: (megabytes so far, pictures of a short video).
_PICTURES = ((15, 6), (40, 4), (120, 2))


def write(videos: Iterable[TaggedVideo], out: TextIO, context: Context) -> None:
    out.write(_template("head.html"))
    out.write(Template(_template("page.html")).substitute(style=_template("page.css")))
    with TemporaryFile("w+", encoding="ascii", newline="") as pictures:
        size = 0
        for number, video in enumerate(videos):
            usual = next((count for megabytes, count in _PICTURES if size < megabytes * 1e6), 1)
            keyframes = choose_keyframes(video, usual, context)
            out.write(_data("video", card(video, keyframes, context)))
            out.flush()
            encoded = " ".join(b64encode(video.bag.thumbnails[index]).decode() for index in keyframes)
            size += pictures.write(f'<script type="text/plain" id="pictures-{number}">{encoded}</script>\n')
        out.write(_data("model", {"tags": context.tags, "thresholds": thousandths(context.thresholds)}))
        out.write(f'<script>\n"use strict";\n{"".join(map(_template, _SCRIPTS))}</script>\n')
        pictures.seek(0)
        shutil.copyfileobj(pictures, out)
    out.write("</body>\n</html>\n")


def _template(name: str) -> str:
    return (files("vidtag.export") / "templates" / name).read_text("utf-8")


def _data(kind: str, value: object) -> str:
    text = json_line(value, compact=True).replace("<", "\\u003c")  # so that no text can end the element
    return f'<script type="application/json" data-{kind}>{text}</script>\n'
