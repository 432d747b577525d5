import html
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tagged_videos import AWKWARD_NAMES, AWKWARD_TAGS, changed, failed, labelled, tagged, write_clip

from vidtag.errors import VidtagError
from vidtag.export import sidecars, write_sidecar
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
    write_sidecar(kind, labelled(video, {"cat": 0.9}, []))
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


def delete(path, tag, within="digiKam:TagsList"):
    """Take a tag out as a person or their program would."""
    if path.suffix == ".vtt":
        pattern = rf"()vidtag.*\n.*-->.*\n{tag}\n"
    else:
        pattern = rf"(?s)(<(?:{within}|movie).*?)<(?:rdf:li|tag)>{tag}</(?:rdf:li|tag)>"
    text, found = re.subn(pattern, r"\1", path.read_text(), count=1)
    assert found
    path.write_text(text)


@every_kind
def test_a_tag_that_the_user_deleted_stays_away_whatever_models_run(kind, video):
    path = video.with_name(NAMES[kind])
    run(kind, video, cat=0.9, dog=0.8)
    delete(path, "cat")
    for score in (0.1, 0.9, 0.1, 0.9):
        run(kind, video, cat=score, dog=0.8)
        assert tags(path) == ["dog"]


@pytest.mark.parametrize("within", ["dc:subject", "lr:hierarchicalSubject"])
def test_deleting_from_any_list_deletes_from_all(within, video):
    path = video.with_name("clip.mp4.xmp")
    run("xmp", video, cat=0.9, dog=0.8)
    delete(path, "cat", within)
    run("xmp", video, cat=0.9, dog=0.8)
    assert tags(path) == ["dog"]
    assert [item.text for item in ElementTree.parse(path).findall(".//{*}subject//{*}li")] == ["dog"]


@pytest.mark.parametrize("kind", ["xmp", "nfo"])
def test_the_users_own_tag_stays_away_once_deleted(kind, video):
    path = video.with_name(NAMES[kind])
    path.write_text("<movie><tag>cat</tag></movie>" if kind == "nfo" else xmp(bag("dc:subject", "cat")))
    run(kind, video, cat=0.9, dog=0.9)
    delete(path, "cat")
    run(kind, video, cat=0.9, dog=0.9)
    assert tags(path) == ["dog"]


def test_a_tag_that_the_user_filed_under_another_is_theirs(video):
    path = video.with_name("clip.mp4.xmp")
    run("xmp", video, fox=0.9)
    path.write_text(re.sub(r"(?s)(TagsList.*?>)fox<", r"\1animal/fox<", path.read_text(), count=1))
    run("xmp", video, fox=0.1)
    assert tags(path) == ["animal/fox"]
    assert ElementTree.parse(path).findtext(".//{*}subject//{*}li") == "fox"


@every_kind
def test_labels_replace_guesses_and_no_guess_replaces_them(kind, video):
    path = video.with_name(NAMES[kind])
    run(kind, video, cat=0.9, coffee=0.9)
    write_sidecar(kind, labelled(video, {"cat": 0.9, "coffee": 0.9}, ["cat", "kitchen"]))
    assert tags(path) == ["cat", "kitchen"]
    run(kind, video, cat=0.1, kitchen=0.1)
    assert tags(path) == ["cat", "kitchen"]
    write_sidecar(kind, labelled(video, {"cat": 0.9}, ["kitchen"], status="partial"))
    assert tags(path) == ["kitchen"]


@every_kind
def test_no_model_adds_a_rejected_tag_until_the_labels_give_it(kind, video):
    path, scores = video.with_name(NAMES[kind]), {"cat": 0.9, "coffee": 0.9}
    write_sidecar(kind, labelled(video, scores, ["cat"]))
    first = snapshot(video.parent)
    write_sidecar(kind, labelled(video, scores, ["cat"]))
    run(kind, video, Coffee=0.9)
    assert snapshot(video.parent) == first
    assert "coffee" not in path.read_text()
    run(kind, video, coffee=0.9, dog=0.9)
    assert tags(path) == ["cat", "dog"]
    write_sidecar(kind, labelled(video, scores, ["coffee"]))
    run(kind, video, cat=0.9)
    assert tags(path) == ["coffee", "dog"]


@every_kind
def test_on_a_partly_labelled_video_a_guess_is_still_a_guess(kind, video):
    path = video.with_name(NAMES[kind])
    write_sidecar(kind, labelled(video, {}, ["owl"]))
    partly = labelled(video, {"cat": 0.9, "dog": 0.9, "owl": 0.1}, ["cat", "dog"])
    write_sidecar(kind, replace(partly, labels={"cat": True}))
    assert tags(path) == ["cat", "dog", "owl"]
    run(kind, video, cat=0.1, dog=0.1)
    assert tags(path) == ["cat", "owl"]


def test_what_is_rejected_for_one_video_is_not_for_its_namesake(video):
    other = shutil.copy(video, video.with_suffix(".mov"))
    write_sidecar("nfo", labelled(video, {"dog": 0.9}, ["cat"]))
    run("nfo", other, dog=0.9)
    assert tags(video.with_suffix(".nfo")) == ["cat", "dog"]
    assert ElementTree.parse(video.with_suffix(".nfo")).find("vidtag/yours") is None


@every_kind
def test_the_records_of_version_0_1_are_honoured(kind, video):
    path = Path(shutil.copy(Path(__file__).with_name("version_0.1") / NAMES[kind], video.parent))
    assert tags(path) == ["cat", "dog", "fox"]
    delete(path, "fox")
    # That version kept no record of a track's cues but the cues themselves.
    run(kind, video, cat=0.1, dog=0.9, fox=0.1 if kind == "vtt" else 0.9)
    assert tags(path) == ["dog"]
    assert kind != "nfo" or ElementTree.parse(path).findtext("title") == "clip"


@every_kind
def test_runs_at_once_lose_no_tag(kind, video):
    script = (
        "import sys; from tagged_videos import tagged; from vidtag.export import write_sidecar\n"
        "kind, video, name = sys.argv[1:]; print(flush=True); input()\n"
        "for n in range(30): write_sidecar(kind, tagged(video, {f'{name}{n}': 0.9}))"
    )
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[1]}
    runs = [subprocess.Popen([sys.executable, "-c", script, kind, video, name], **options) for name in "ab"]
    for each in runs:
        each.stdout.readline()
    for each in runs:
        os.write(each.stdin.fileno(), b"\n")
    for each in runs:
        each.communicate()
    assert len(tags(video.with_name(NAMES[kind]))) == 60


def test_another_programs_change_in_the_meantime_is_not_overwritten(video):
    path = video.with_name("clip.nfo")
    path.write_text("theirs")
    with pytest.raises(VidtagError, match="another program"):
        sidecars.save(path, b"as it was read", b"ours", like=video)
    assert path.read_text() == "theirs"


def test_a_new_sidecar_is_as_private_as_what_it_tells_of(video):
    short = video.with_name("clip.xmp")
    short.write_text(xmp(bag("dc:subject", "secret")))
    short.chmod(0o600)
    run("xmp", video, cat=0.9)
    video.chmod(0o400)
    run("nfo", video, cat=0.9)
    assert {path.stat().st_mode & 0o777 for path in video.parent.iterdir() if path != video} == {0o600}


def test_private_keywords_are_not_copied_into_an_open_sidecar(video):
    run("xmp", video, cat=0.9)
    video.with_name("clip.mp4.xmp").chmod(0o644)
    video.with_name("clip.xmp").write_text(xmp(bag("dc:subject", "secret")))
    video.with_name("clip.xmp").chmod(0o600)
    run("xmp", video, cat=0.9)
    assert tags(video.with_name("clip.mp4.xmp")) == ["cat"]


@every_kind
@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give files away")
def test_root_leaves_sidecars_to_their_owners(kind, video):
    path = video.with_name(NAMES[kind])
    os.chown(video, 1234, 1235)
    run(kind, video, cat=0.9)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 1235)
    os.chown(path, 2000, 2001)
    run(kind, video, dog=0.9)
    assert (path.stat().st_uid, path.stat().st_gid) == (2000, 2001)


@every_kind
@pytest.mark.parametrize("bundle", ["Photos Library.photoslibrary", "Film.fcpbundle"])
def test_nothing_is_written_inside_an_applications_library(kind, bundle, tmp_path):
    (folder := tmp_path / bundle / "originals").mkdir(parents=True)
    (tmp_path / "link").symlink_to(folder)
    with pytest.raises(VidtagError, match="belongs to its application"):
        run(kind, tmp_path / "link" / "clip.mp4", cat=0.9)
    assert not list(folder.iterdir())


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
    given = ["-XMP:TagsList=people/Oma", "-Keys:Keywords=lake,cat", "-Microsoft:Category=holiday"]
    exiftool("-overwrite_original", *given, video)
    content = video.read_bytes()
    run("xmp", video, cat=0.9, dog=0.9)
    run("xmp", video, cat=0.1, dog=0.1)
    assert tags(video.with_name("clip.mp4.xmp")) == ["cat", "holiday", "lake", "people/Oma"]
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
    write_sidecar("vtt", changed(found, segments=segments))
    assert [block for block in path.read_text().split("\n\n") if not block.startswith("NOTE vidtag")] == [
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


def test_cues_that_the_user_moved_stay_where_they_are(video):
    path = video.with_name("clip.vidtag.vtt")
    run("vtt", video, cat=0.9)
    path.write_text(path.read_text().replace("00:00:04.000", "00:00:05.500"))
    for score in (0.9, 0.1):
        run("vtt", video, cat=score)
        assert "--> 00:00:05.500\ncat" in path.read_text()


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_a_video_with_subtitles_gets_a_track_that_jellyfin_does_not_load(tmp_path):
    (tmp_path / "real.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    inputs = ["-i", write_clip(tmp_path / "plain.mkv"), "-i", tmp_path / "real.srt"]
    subprocess.run(
        ["ffmpeg", "-nostdin", "-v", "error", *inputs, "-c", "copy", tmp_path / "film.mkv"], check=True
    )
    for tag in ("cat", "dog"):
        run("vtt", tmp_path / "film.mkv", **{tag: 0.9})
    assert {path.name: tags(path) for path in tmp_path.glob("*.vtt")} == {"film_vidtag.vtt": ["cat", "dog"]}


def test_the_shorter_name_that_immich_may_have_linked_is_kept_in_step(video):
    short, long = video.with_name("clip.xmp"), video.with_name("clip.mp4.xmp")
    short.write_text(xmp(bag("dc:subject", "Oma")))
    run("xmp", video, cat=0.9, dog=0.9, fox=0.9)
    assert tags(short) == tags(long) == ["Oma", "cat", "dog", "fox"]
    delete(short, "dog")
    run("xmp", video, cat=0.1, dog=0.9, fox=0.9)
    assert tags(short) == tags(long) == ["Oma", "fox"]


def test_a_photographs_sidecar_does_not_get_the_videos_tags(video):
    video.with_name("clip.HEIC").touch()
    video.with_name("clip.xmp").write_text(content := xmp(bag("dc:subject", "Oma")))
    run("xmp", video, cat=0.9)
    assert video.with_name("clip.xmp").read_text() == content


def test_a_new_nfo_has_a_title(video):
    run("nfo", video, cat=0.9)
    assert ElementTree.parse(video.with_suffix(".nfo")).findtext("title") == "clip"


def test_movie_nfo_wins_over_the_videos_own(video):
    for name in ("movie.nfo", "clip.nfo"):
        video.with_name(name).write_text("<movie><title>Mine</title></movie>")
    run("nfo", video, cat=0.9)
    assert [tags(video.with_name(name)) for name in ("movie.nfo", "clip.nfo")] == [["cat"], []]


@pytest.mark.parametrize(
    ("names", "is_scraped"),
    [
        (["Heat (1995).mkv", "b.mkv"], True),
        (["Heat (1995)/film.mkv"], True),
        (["Heat.1995.1080p.BluRay.mkv"], True),
        (["Show/Show s01e02.mkv"], True),
        (["Show/Season 1/Pilot.mkv", "Show/tvshow.nfo"], True),
        (["film.mkv", "info.nfo"], True),
        (["film.mkv", "poster.jpg"], True),
        (["film.mkv", "film-fanart.jpg", "b.mkv"], True),
        (["Rome (2019)/IMG_1.mp4", "Rome (2019)/IMG_2.mp4", "Rome (2019)/IMG_2.nfo"], False),
        (["2019-05-01 party.mp4", "2019-05-01 party-trailer.mp4", "2019-05-01 party-trailer.nfo"], False),
    ],
)
def test_no_nfo_is_made_where_it_would_stop_a_scraper(names, is_scraped, tmp_path):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(VidtagError, match="scraped") if is_scraped else nullcontext():
        run("nfo", tmp_path / names[0], cat=0.9)
    assert (tmp_path / names[0]).with_suffix(".nfo").exists() != is_scraped


@pytest.mark.parametrize("start", ["", "\ufeff", "<movie><plot>Mine</plot></movie>\r\n"])
def test_an_nfo_keeps_its_url_and_so_its_scraped_title(start, video):
    path, url = video.with_suffix(".nfo"), "https://films.example/find?id=1&kind=film"
    path.write_text(start + url)
    for score in (0.9, 0.1):
        run("nfo", video, cat=0.9, dog=score)
    document, _, last = path.read_text().strip().rpartition("\n")
    root = ElementTree.fromstring(document)
    assert ([tag.text for tag in root.iter("tag")], root.find("title"), last) == (["cat"], None, url)


@pytest.mark.parametrize("between", ["\n", '\n<?xml version="1.0" encoding="ISO-8859-1"?>\n'])
def test_each_episode_of_a_video_gets_the_tags(between, video):
    path = video.with_suffix(".nfo")
    episodes = [f"<episodedetails><title>{n}é</title></episodedetails>" for n in "12"]
    path.write_text('<?xml version="1.0" encoding="ISO-8859-1"?>' + between.join(episodes), "latin-1")
    for score in (0.9, 0.1):
        run("nfo", video, cat=0.9, dog=score)
    found = ElementTree.fromstring(f"<all>{path.read_text().partition('?>')[2]}</all>")
    assert [[child.text for child in episode[:2]] for episode in found] == [["1é", "cat"], ["2é", "cat"]]
    assert "dog" not in path.read_text()
