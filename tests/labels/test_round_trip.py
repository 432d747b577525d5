"""Write any table in any shape, and read back the same."""

import contextlib
import io
import tempfile
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tag_files import as_csv, as_xlsx, labels_from, tags_of, touch
from tagged_videos import AWKWARD_TAGS, tagged

from vidtag import export
from vidtag.cells import csv_line, join_tags, protect
from vidtag.errors import VidtagError
from vidtag.text import tag_key

WORDS = [
    "cat",
    "red fox",
    "NA",
    "2024",
    "Möwe",
    "l’été",
    "Oma & Opa",
    "<script>",
    '12" vinyl',
    "train",
    "a/b",
]
AWKWARD = ["=SUM(A1)", "a,b", "a;b", "a|b", "file", "status", "tags", "group", "x", "1", "-", "'=", '"q"']
AWKWARD += ["[]", "?", "[a", "{'a'}"]
STEMS = ["a", "Café 1", "v1.2", "007", "a,b", "a;b", "Oma & Opa", "=SUM(A1)", "-x", "cat", "it's", "Tag [x]"]
STEMS += ["video7361", "clip (1)"]

any_tag = st.sampled_from(WORDS + AWKWARD) | st.text(
    st.characters(exclude_categories=["Cs", "Cc", "Cf", "Cn"]), min_size=1, max_size=6
).map(lambda text: unicodedata.normalize("NFC", text)).filter(tag_key)


@st.composite
def libraries(draw, tags):
    vocabulary = draw(st.lists(tags, min_size=1, max_size=4, unique_by=tag_key))
    stems = draw(st.lists(st.sampled_from(STEMS), min_size=1, max_size=5, unique=True))
    ending = st.sampled_from([".mp4", ".MOV"])
    library = {
        stem + draw(ending): draw(st.lists(st.sampled_from(vocabulary), unique=True)) for stem in stems
    }
    first = next(iter(library))
    return library | {first: library[first] or vocabulary[:1]}


@contextlib.contextmanager
def on_disk(names):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        touch(*names, under="v/clips")
        yield


@st.composite
def tables(draw, library):
    """The rows of a table in one of the shapes that people bring."""

    def pick(*choices):
        return draw(st.sampled_from(choices))

    folder = pick("", "clips/", "v\\clips\\", "D:\\Old\\")
    spell = pick(str, str.upper, lambda name: name.rpartition(".")[0])
    named = {folder + spell(name): tags for name, tags in library.items()}
    file, tags = pick("file", "Video name", "Datei", "FILEPATH"), pick("tags", "Label", "Mots-clés", "Seen")
    joint = pick(";", "|", ", ", " ; ")
    shape = pick("delimited", "reversed", "spilled", "long", "wide", "stock", "bare")
    if shape == "wide":
        vocabulary = sorted({tag for found in library.values() for tag in found})
        yes, no = pick(("1", "0"), ("x", ""), ("Yes", "No"), ("TRUE", "FALSE"))
        return [[file, *vocabulary]] + [
            [n, *(yes if t in found else no for t in vocabulary)] for n, found in named.items()
        ]
    return {
        "delimited": [[file, tags]] + [[name, joint.join(found)] for name, found in named.items()],
        "reversed": [[tags, file]] + [[joint.join(found), name] for name, found in named.items()],
        "spilled": [[file, tags]] + [[name, *found] for name, found in named.items()],
        "long": [[file, tags, "site"]]
        + [[name, tag, "s"] for name, found in named.items() for tag in found or [""]],
        "stock": [[file, "Title", "Keywords"]]
        + [[n, "One, two", joint.join(found)] for n, found in named.items()],
        "bare": [[name, joint.join(found)] for name, found in named.items()],
    }[shape]


@st.composite
def saved(draw, rows):
    """The bytes of a table, after a person and a spreadsheet have had it."""
    if draw(st.booleans()):
        rows = [[f" {cell}\xa0" for cell in row] for row in rows]
    if draw(st.booleans()):
        rows = [["", *row] for row in rows]
    if draw(st.booleans()):
        rows = [spaced for row in rows for spaced in (row, [""] * len(row))]
    if draw(st.booleans()):
        rows = [["Our videos, spring 2024"], [], *rows]
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252", "xlsx"]))
    if encoding == "xlsx":
        return as_xlsx(rows)
    separator = draw(st.sampled_from(",;\t"))
    hint = draw(st.sampled_from(["", f"sep={separator}\n"]))
    return (hint + as_csv(rows, separator, draw(st.sampled_from(["\n", "\r\n", "\r"])))).encode(encoding)


@settings(max_examples=250)
@given(libraries(st.sampled_from(WORDS)), st.data())
def test_any_shape_saved_any_way(library, data):
    content = data.draw(saved(data.draw(tables(library))))
    with on_disk(library):
        assert tags_of(labels_from(content), "v/clips") == {name: set(tags) for name, tags in library.items()}


@settings(max_examples=100)
@given(libraries(any_tag))
@example({"a,b.mp4": ["a,b"]})
@example({"a.mp4": ["[]"]})
@example({"=SUM(A1).mp4": ["a;b"], "a.mp4": ["a", "b"]})
def test_what_vidtag_writes_comes_back_unchanged(library):
    vocabulary = sorted({tag for tags in library.values() for tag in tags})
    results = [
        SimpleNamespace(
            path=f"v/clips/{name}",
            tags=tags,
            status="ok",
            message=None,
            scores={tag: 0.9 if tag in tags else 0.1 for tag in vocabulary},
        )
        for name, tags in library.items()
    ]
    out = io.StringIO()
    context = export.Context(vocabulary, [0.5] * len(vocabulary), Path())
    export.write("csv", [SimpleNamespace(result=result) for result in results], out, context)
    download = "file,tags\n" + "".join(
        csv_line([protect(n), protect(join_tags(t))]) + "\n" for n, t in library.items()
    )
    with on_disk(library):
        for content in (out.getvalue(), download):
            assert tags_of(labels_from(content), "v/clips") == {
                name: set(tags) for name, tags in library.items()
            }


@pytest.mark.parametrize(("format", "times"), [("segments", {(2, 4)}), ("xlsx", set())])
def test_time_ranges_and_workbooks_come_back(format, times):
    touch("v/a.mp4", "v/b.mp4")
    videos = [
        tagged("v/a.mp4", dict.fromkeys(AWKWARD_TAGS, 0.9)),
        tagged("v/b.mp4", dict.fromkeys(AWKWARD_TAGS, 0.1)),
    ]
    context = export.Context(AWKWARD_TAGS, [0.5] * len(AWKWARD_TAGS), Path())
    labels = labels_from(export.to_bytes(format, videos, context))
    assert set(labels.videos[0].tags) == set(labels.tags) == set(AWKWARD_TAGS)
    assert {(each.start, each.end) for each in labels.videos[0].ranges} == times


PIECES = ["a.mp4", "b", "file", "tags", "status", "folder", "cat", "1", "x", "train", "..", "/", "[", "é"]


@settings(max_examples=250)
@given(st.lists(st.sampled_from([*PIECES, *',,,;\t"\n\n\n ']), max_size=30).map("".join))
def test_any_text_is_read_or_refused_with_a_message(text):
    with on_disk(["a.mp4", "b.mp4"]), contextlib.suppress(VidtagError):
        labels = labels_from(text)
        assert all(video.path.is_file() for video in labels.videos)
        assert {tag for video in labels.videos for tag in video.tags} == set(labels.tags)
