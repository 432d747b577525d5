import html
import json
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tagged_videos import AWKWARD_NAMES, AWKWARD_TAGS, failed, tagged, write_clip

from vidtag.errors import VidtagError
from vidtag.export import write_sidecar
from vidtag.results import Segment

NAMES = {"xmp": "clip.mp4.xmp", "nfo": "clip.nfo", "vtt": "clip.vidtag.vtt"}
every_kind = pytest.mark.parametrize("kind", NAMES)
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")


@pytest.fixture
def video(tmp_path):
    (tmp_path / "clip.mp4").touch()
    return tmp_path / "clip.mp4"


def run(kind, video, status="ok", **scores):
    write_sidecar(kind, tagged(video, scores, status=status))


def tags(path):
    if not path.exists():
        return []
    if path.suffix == ".vtt":
        return sorted(map(html.unescape, re.findall(r"-->.*\n(.*)", path.read_text())))
    where = "tag" if path.suffix == ".nfo" else ".//{*}TagsList//{*}li"
    return sorted(element.text for element in ElementTree.parse(path).findall(where))


def xmp(*descriptions):
    namespaces = (
        'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
        'xmlns:lr="http://ns.adobe.com/lightroom/1.0/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"'
    )
    body = "".join(f'<rdf:Description rdf:about="" {part}</rdf:Description>' for part in descriptions)
    return (
        '<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" {namespaces}>{body}</rdf:RDF>'
        '</x:xmpmeta><?xpacket end="w"?>'
    )


def bag(name, *values):
    return f"><{name}><rdf:Bag>{''.join(f'<rdf:li>{v}</rdf:li>' for v in values)}</rdf:Bag></{name}>"


def exiftool(*arguments):
    return subprocess.check_output(["exiftool", "-q", *arguments], text=True)


def fields(path):
    found = json.loads(exiftool("-j", "-struct", path))[0]
    assert "Warning" not in found
    return {name: sorted(value) if isinstance(value, list) else value for name, value in found.items()}


def snapshot(folder):
    return {path.name: (path.read_bytes(), path.stat().st_ino) for path in folder.iterdir()}


@every_kind
def test_awkward_text_stays_text_and_a_second_run_changes_nothing(kind, tmp_path):
    videos = [tagged(tmp_path / name, dict.fromkeys([*AWKWARD_TAGS, "a\x01"], 0.9)) for name in AWKWARD_NAMES]
    for video in videos:
        write_sidecar(kind, video)
    first = snapshot(tmp_path)
    assert [tags(path) for path in tmp_path.iterdir()] == [sorted([*AWKWARD_TAGS, r"a\x01"])] * len(videos)
    for video in videos:
        write_sidecar(kind, video)
    assert snapshot(tmp_path) == first


@every_kind
def test_only_a_whole_read_by_a_model_that_knows_the_tag_retracts_it(kind, video):
    path = video.with_name(NAMES[kind])
    run(kind, video, cat=0.9, dog=0.9)
    write_sidecar(kind, failed(video))
    run(kind, video, "partial", cat=0.1, dog=0.9, fox=0.9)
    run(kind, video, owl=0.9)
    assert tags(path) == ["cat", "dog", "fox", "owl"]
    run(kind, video, Cat=0.1, dog=0.9, fox=0.1)
    assert tags(path) == ["dog", "owl"]
    assert "cat" not in path.read_text()


@every_kind
def test_no_tags_make_no_file(kind, video):
    run(kind, video, cat=0.1)
    assert list(video.parent.iterdir()) == [video]


@pytest.mark.parametrize("kind", ["xmp", "nfo"])
@given(
    own=st.sets(st.sampled_from("abc")),
    runs=st.lists(st.dictionaries(st.sampled_from("abcd"), st.sampled_from([0.1, 0.9])), max_size=4),
)
def test_the_users_tags_outlive_any_runs(kind, tmp_path_factory, own, runs):
    path = tmp_path_factory.mktemp("runs") / NAMES[kind]
    nfo = f"<movie>{''.join(f'<tag>{tag}</tag>' for tag in own)}</movie>"
    path.write_text(nfo if kind == "nfo" else xmp(bag("digiKam:TagsList", *own)))
    latest = {}
    for scores in runs:
        run(kind, path.with_name("clip.mp4"), **scores)
        latest |= scores
        assert tags(path) == sorted(own | {tag for tag in latest if latest[tag] > 0.5})


@pytest.mark.parametrize(("kind", "element"), [("xmp", "rdf:li"), ("nfo", "tag")])
def test_a_tag_that_the_user_deleted_is_not_put_back(kind, element, video):
    path = video.with_name(NAMES[kind])
    run(kind, video, cat=0.9, dog=0.8)
    pattern = rf"(?s)(<(digiKam:TagsList|movie).*?)<{element}>cat</{element}>"
    path.write_text(re.sub(pattern, r"\1", path.read_text(), count=1))
    run(kind, video, cat=0.9, dog=0.8)
    assert tags(path) == ["dog"]


@every_kind
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<movie><tag>cat</movie>",
        b"Release notes \xdb\xdb",
        b'<!DOCTYPE movie [<!ENTITY e SYSTEM "clip.mp4">]><movie><tag>&e;</tag></movie>',
    ],
)
def test_a_malformed_sidecar_is_refused_untouched(kind, content, video):
    video.with_name(NAMES[kind]).write_bytes(content)
    before = snapshot(video.parent)
    with pytest.raises(VidtagError, match=rf"{NAMES[kind]}.*left as it is"):
        run(kind, video, cat=0.9)
    assert snapshot(video.parent) == before


@every_kind
def test_a_read_only_sidecar_or_a_broken_link_is_refused(kind, video):
    path = video.with_name(NAMES[kind])
    run(kind, video, cat=0.9)
    path.chmod(0o444)
    with pytest.raises(VidtagError, match="read-only"):
        run(kind, video, dog=0.9)
    path.unlink()
    path.symlink_to("elsewhere")
    with pytest.raises(VidtagError, match="not a file"):
        run(kind, video, dog=0.9)


@needs_exiftool
def test_exiftool_reads_a_new_sidecar(video):
    write_sidecar("xmp", tagged(video, dict.fromkeys([*AWKWARD_TAGS, "animal/fox"], 0.9)))
    found = fields(video.with_name("clip.mp4.xmp"))
    assert found["Subject"] == found["TagsList"] == sorted([*AWKWARD_TAGS, "animal/fox"])
    assert {"animal|fox", "a/b", "Oma & Opa"} < set(found["HierarchicalSubject"])


@needs_exiftool
@pytest.mark.parametrize("name", ["clip.mp4.xmp", "clip.xmp"])
def test_existing_keywords_reach_all_three_lists_and_other_fields_stay(name, video):
    parts = [
        'xmp:Rating="4"><!-- mine -->',
        bag("dc:subject", "fox", "Oma"),
        bag("lr:hierarchicalSubject", "pet|fox"),
    ]
    video.with_name(name).write_text(xmp(*parts))
    run("xmp", video, Fox=0.9, cat=0.9, owl=0.9)
    run("xmp", video, Fox=0.1, cat=0.9, owl=0.1)
    path = video.with_name("clip.mp4.xmp")
    found = fields(path)
    assert found["Subject"] == ["Oma", "cat", "fox"]
    assert found["TagsList"] == ["Oma", "cat", "pet/fox"]
    assert found["HierarchicalSubject"] == ["Oma", "cat", "pet|fox"]
    assert found["Rating"] == 4
    assert "<!-- mine -->" in path.read_text()


@needs_exiftool
def test_vidtag_still_knows_its_tags_after_exiftool_rewrites_the_file(video):
    path = video.with_name("clip.mp4.xmp")
    run("xmp", video, cat=0.9)
    exiftool("-overwrite_original", "-Subject+=mine", path)
    run("xmp", video, cat=0.1)
    assert fields(path)["Subject"] == tags(path) == ["mine"]


@needs_exiftool
def test_keywords_inside_the_video_are_not_hidden(video):
    write_clip(video)
    exiftool("-overwrite_original", "-XMP:TagsList=people/Oma", "-Keys:Keywords=lake,cat", video)
    content = video.read_bytes()
    run("xmp", video, cat=0.9, dog=0.9)
    run("xmp", video, cat=0.1, dog=0.1)
    assert tags(video.with_name("clip.mp4.xmp")) == ["cat", "lake", "people/Oma"]
    assert video.read_bytes() == content


def test_later_keywords_of_the_shorter_name_are_copied_and_become_the_users(video):
    run("xmp", video, cat=0.9)
    video.with_name("clip.xmp").write_text(xmp(bag("dc:subject", "cat", "lake")))
    run("xmp", video, cat=0.1)
    assert tags(video.with_name("clip.mp4.xmp")) == ["cat", "lake"]


@pytest.mark.parametrize("description", ['dc:subject="mine">', "><dc:subject>mine</dc:subject>"])
def test_a_lone_keyword_becomes_a_list(description, video):
    path = video.with_name("clip.mp4.xmp")
    path.write_text(xmp(description))
    run("xmp", video, cat=0.9)
    assert [item.text for item in ElementTree.parse(path).findall(".//{*}subject//{*}li")] == ["mine", "cat"]


def test_nfo_keeps_its_root_fields_and_layout(video):
    path = video.with_name("clip.nfo")
    body = "<episodedetails>\n\t<title>Été</title>\n\t<plot><![CDATA[a < b]]></plot>\n"
    path.write_text(f'<?xml version="1.0" encoding="ISO-8859-1"?>{body}</episodedetails>', "latin-1")
    run("nfo", video, cat=0.9)
    assert f"{body}\t<tag>cat</tag>\n" in path.read_text("utf-8")


def test_two_videos_share_an_nfo_without_undoing_each_other(video):
    other, path = shutil.copy(video, video.with_suffix(".mov")), video.with_suffix(".nfo")
    run("nfo", video, cat=0.9, dog=0.9, fox=0.1)
    run("nfo", other, cat=0.1, dog=0.9, fox=0.9)
    run("nfo", video, cat=0.9, dog=0.1, fox=0.1)
    assert tags(path) == ["cat", "dog", "fox"]
    other.unlink()
    run("nfo", video, cat=0.9, dog=0.1, fox=0.1)
    assert tags(path) == ["cat"]


@pytest.mark.parametrize(("neighbour", "name"), [("clip-trailer.mkv", "movie.nfo"), ("b.mkv", "clip.nfo")])
def test_movie_nfo_takes_the_tags_of_the_video_it_describes(neighbour, name, video):
    video.with_name(neighbour).touch()
    video.with_name("movie.nfo").write_text("<movie><title>Mine</title></movie>")
    run("nfo", video, cat=0.9)
    assert {path.name for path in video.parent.glob("*.nfo")} == {"movie.nfo", name}
    assert tags(video.with_name(name)) == ["cat"]


def test_vtt_cues_are_ordered_have_a_length_and_leave_the_users_own(video):
    path = video.with_name("clip.vidtag.vtt")
    path.write_text("WEBVTT\r\n\r\nNOTE mine\r\n\r\n00:05.000 --> 00:06.000\r\nOma\r\n")
    found = tagged(video, {"<a>": 0.9})
    segments = [Segment("<a>", 0, 0, 0.9, 0), Segment("<a>", 3599.9996, 3700.5, 0.9, 3650)]
    write_sidecar("vtt", replace(found, result=replace(found.result, segments=segments)))
    assert path.read_text().split("\n\n") == [
        "WEBVTT",
        "NOTE mine",
        "vidtag.mp4-1\n00:00:00.000 --> 00:00:00.001\n&lt;a&gt;",
        "00:05.000 --> 00:06.000\nOma",
        "vidtag.mp4-2\n01:00:00.000 --> 01:01:40.500\n&lt;a&gt;\n",
    ]


def test_two_videos_of_one_name_get_a_track_each(video):
    other = shutil.copy(video, video.with_suffix(".mov"))
    for _ in range(2):
        run("vtt", video, cat=0.9, dog=0.1)
        run("vtt", other, cat=0.1, dog=0.9)
    found = {path.name: tags(path) for path in video.parent.glob("*.vtt")}
    assert found == {"clip.vidtag.vtt": ["cat"], "clip.mov.vidtag.vtt": ["dog"]}
