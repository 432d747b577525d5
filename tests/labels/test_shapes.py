"""The same four videos, in the tables that people write. ` / ` ends a line."""
# ruff: noqa: E501

import pytest
from tag_files import labels_from, lines, tags_of, touch

from vidtag.errors import VidtagError

EXPECTED = {"a.mp4": {"cat", "red fox"}, "b.mp4": {"cat"}, "c.mp4": set(), "d.mp4": {"red fox"}}


@pytest.fixture(autouse=True)
def videos(in_empty_folder):
    touch(*EXPECTED, under="v")


@pytest.mark.parametrize(
    "table",
    [
        "file,tags / a.mp4,cat;red fox / b.mp4,cat / c.mp4, / d.mp4,red fox",
        'file, tags / a.mp4 , "cat, red fox"  / b.mp4, Cat / c.mp4, - / d.mp4,red  fox;',
        "file,tags / a.mp4,cat,red fox / b.mp4,cat / c.mp4 / d.mp4,red fox",
        "file,tags / a.mp4, “cat, red fox” / b.mp4,cat / c.mp4, / d.mp4,red fox",
        "lfd,Aufnahme,Tier / 1,a.mp4,cat;red fox, / 2,b.mp4,cat, / 3,c.mp4,, / 4,d.mp4,red fox,",
        "file,cat,red fox,n_tags,fold / a.mp4,1,1,2,1 / b.mp4,1,0,1,2 / c.mp4,0,0,0,1 / d.mp4,0,1,1,2",
        "file;tags / a.mp4;cat;red fox / b.mp4;cat / c.mp4; / d.mp4;red fox",
        "file;tags / a.mp4;cat, red fox / b.mp4;cat / c.mp4; / d.mp4;red fox",
        "file,tags,Unnamed: 2 / a.mp4,cat,red fox / b.mp4,cat, / c.mp4,, / d.mp4,,red fox",
        'file,tags / a.mp4,"cat\nred fox" / b.mp4,cat / c.mp4, / d.mp4,red fox',
        "a.mp4,cat,red fox / b.mp4,cat / c.mp4 / d.mp4,red fox",
        "cat;red fox,v/a.mp4 / cat,v/b.mp4 / ,v/c.mp4 / red fox,v/d.mp4",
        "cat,red fox;v/a.mp4 / cat;v/b.mp4 / ;v/c.mp4 / red fox;v/d.mp4",
        "1,a,cat|red fox / 2,b,cat / 3,c, / 4,d,red fox",
        "gone,cat / a,cat|red fox / b,cat / c, / d,red fox",
        "| file | tags | / |---|---| / | a.mp4 | cat, red fox | / | b.mp4 | cat | / | c.mp4 | | / | d.mp4 | red fox |",
        '"file,tags" / "a.mp4,cat;red fox" / "b.mp4,cat" / "c.mp4," / "d.mp4,red fox"',
        "sep=; / Datei;Schlagwörter / a.mp4;cat|red fox / b.mp4;cat / c.mp4; / d.mp4;red fox",
        "Name:,Jo / Made on,2024-03-01 /  / Reel,Seen / a.mp4,cat;red fox / b.mp4,cat / c.mp4, / d.mp4,red fox",
        "Pets, 2024, by Jo / Video,Seen / a.mp4,cat,red fox / b.mp4,cat / c.mp4, / d.mp4,red fox",
        "Tags for the .mp4 / a.mp4,cat;red fox / b.mp4,cat / c.mp4, / d.mp4,red fox",
        "All but x.mp4 / file,cat,red fox / a.mp4,1,1 / b.mp4,1,0 / c.mp4,0,0 / d.mp4,0,1",
        "tags.csv / File,Tags, / ,cat,red fox / a.mp4,1,1 / b.mp4,1,0 / c.mp4,0,0 / d.mp4,0,1",
        "file,tags / gone,yak,emu / a,cat,red fox / b,cat / c / d,red fox",
        "file,tags / a.mp4,cat;red fox / b.mp4,cat / file,tags / c.mp4, / d.mp4,red fox / Total,3",
        "file,Tag 1,Tag 2,notes / a.mp4,cat,red fox,dark / b.mp4,cat,, / c.mp4,,, / d.mp4,red fox,,",
        "id,file,label_id,My keywords / 1,a.mp4,1,cat;red fox / 2,b.mp4,2,cat / 3,c.mp4,, / 4,d.mp4,3,red fox",
        ",file,tags / 0,a.mp4,\"['cat', 'red fox']\" / 1,b.mp4,['cat'] / 2,c.mp4,[] / 3,d.mp4,['red fox']",
        "filepath,label / a.mp4,cat / b.mp4,cat / a.mp4,red fox / c.mp4, / d.mp4,red fox / a.mp4,CAT",
        "file,tag,present / a.mp4,cat,1 / a.mp4,red fox,1 / b.mp4,cat,1 / c.mp4,cat,0 / d.mp4,red fox,1",
        "file,cat,red fox / a.mp4,1,1 / b.mp4,1,0 / c.mp4,0,0 / d.mp4,0,1 / Total,2,2",
        "file,cat,red fox,cow / a.mp4,x,X / b.mp4,x / c.mp4 / d.mp4,,x",
        ";cat;red fox / a;1,00;1E+00 / b;WAHR;FALSCH / c;0,0;nein / d;;ja",
        "#,file,cat,red fox,notes,reviewed / 1,a.mp4,✓,✓,,y / 2,b.mp4,✓,✗,dark,y / 3,c.mp4,,,, / 4,d.mp4,,✓,,n",
        "file,cat,red fox / a.mp4,cat,red fox / b.mp4,cat, / c.mp4,, / d.mp4,,red fox",
        'Filename,Title,Keywords,Category / a.mp4,a,"cat,red fox",Pets / b.mp4,b,cat,Pets / c.mp4,c,, / d.mp4,d,red fox,',
        "name,path,species / a,v/a.mp4,cat;red fox / b,v/b.mp4,cat / c,v/c.mp4, / d,v/d.mp4,red fox",
    ],
)
def test_reads(table):
    labels = labels_from(lines(table))
    assert tags_of(labels) == EXPECTED
    assert labels.tags == ["cat", "red fox"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,what,who / a.mp4,cat,Jo", r"'what' \('cat'.*'who'.*--tag-column.*--group-column"),
        ("file,tags,keywords / a.mp4,cat,pet", "'tags'.*'keywords'.*--tag-column"),
        ("file,title / a.mp4,Our cat", "'title'.*--tag-column"),
        ("file,what,good / a.mp4,cat,yes", "'what'.*'good'"),
        ("a.mp4,cat,g1 / b.mp4,cat,g1 / c.mp4,dog,g2", "column 2.*column 3.*--group-column"),
        ("a.mp4,1,0 / b.mp4,0,1", "needs a header"),
        ("file,cat,dog / a.mp4,1,0 / b.mp4,maybe,1", "line 3 has 'maybe' under 'cat'"),
        ("file,cat,dog,cow / a.mp4,1,0,2 / b.mp4,0,1,3 / c.mp4,0,0,1", "line 2 has '2' under 'cow'"),
        ("file,cat,dog / a.mp4,✓,x", "ticks and 'x'"),
        ("file,tags / a.mp4,cat / b.mp4,#NAME?", r"line 3 has '#NAME\?'"),
        ("file,tags,group / a.mp4,cat,dog,g1", "line 2 has more cells.*quotes"),
        ("file,tags,group / a.mp4,cat,dog, / b.mp4,dog,g1", "line 2 has more cells"),
        ("cat,dog / a.mp4,b.mp4 / c.mp4,", "line 2 has 'b.mp4' under 'dog', a video"),
        ("file,tags,notes / a.mp4,cat,dog,dark", "line 2 has more cells"),
        ("file,tags,status,message,cat / a.mp4,cat,dog,ok,,0.9000", "line 2 has more cells"),
        ('file,tags / a.mp4,"cat / b.mp4,dog / c.mp4,cow', "quote on line 2 is left open"),
        ('file,tags / a,"cat / b,dog / c,"cow"', "quote on line 2 is left open"),
        ("old,new,tags / a.mp4,b.mp4,cat / c.mp4,d.mp4,dog", "'old' and 'new'.*--file-column"),
        ("file,tags,split / a.mp4,cat,train / b.mp4,cat,tset", "line 3 has 'tset' under 'split'"),
        ("file,label,split / a.mp4,cat,train / a.mp4,dog,test", "split 'test' and in split 'train'"),
        ("file,label,site / a.mp4,cat,1 / a.mp4,dog,2", "group '1' and in group '2'"),
        ("a.mp4 cat / b.mp4 dog", "no column names the videos.*commas"),
        ("a.mp4 / b.mp4", "no tags"),
        ("file,tags / a.mp4, / b.mp4,", "No video has a tag"),
        ("file,tags", "no row"),
        ("", "empty"),
    ],
)
def test_refuses_with_the_cause(table, message):
    with pytest.raises(VidtagError, match=message):
        labels_from(lines(table))


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("file,what,who / a.mp4,cat,Jo", {"tag_columns": ["What", "3"]}, {"a.mp4": {"cat", "Jo"}}),
        ("file,what,who / a.mp4,cat,Jo", {"group_column": "who"}, {"a.mp4": {"cat"}}),
        (
            "a.mp4,cat,g / b.mp4,cat,g / c.mp4,cat,h",
            {"group_column": "3"},
            {f"{n}.mp4": {"cat"} for n in "abc"},
        ),
        ("old,new,tags / a.mp4,b.mp4,cat", {"file_column": "new"}, {"b.mp4": {"cat"}}),
        ("a.mp4,cat,g", {"file_column": 1, "tag_columns": [2], "group_column": 3}, {"a.mp4": {"cat"}}),
        ("a.mp4,cat,g", {"tag_columns": 3}, {"a.mp4": {"g"}}),
        ("file,what,who / a.mp4,cat,Jo", {"tag_columns": "who"}, {"a.mp4": {"Jo"}}),
        (
            "file,cat,dog / a.mp4,3,0 / b.mp4,0,2",
            {"tag_columns": ["cat", "dog"]},
            {"a.mp4": {"cat"}, "b.mp4": {"dog"}},
        ),
        ("file,cat,dog / a.mp4,1,1", {"tag_columns": ["dog"]}, {"a.mp4": {"dog"}}),
        ("file,who,what / a.mp4,Jo,cat,dog", {"tag_columns": ["what"]}, {"a.mp4": {"cat", "dog"}}),
        ("file,animal / a.mp4,no / b.mp4,yes", {}, {"a.mp4": set(), "b.mp4": {"animal"}}),
        ("file,field,date / a.mp4,1,1", {}, {"a.mp4": {"field", "date"}}),
        ("a.mp4,a,pet / b.mp4,b", {}, {"a.mp4": {"a", "pet"}, "b.mp4": {"b"}}),
        ("file,species,notes / a.mp4,a,dark", {}, {"a.mp4": {"a"}}),
        ("file,a / a,1", {}, {"a.mp4": {"a"}}),
        ("file,label / a.mp4,0 / b.mp4,1", {}, {"a.mp4": {"0"}, "b.mp4": {"1"}}),
        ("file,tags / a.mp4,NA / b.mp4,2024;'tis", {}, {"a.mp4": {"NA"}, "b.mp4": {"2024", "'tis"}}),
        ("file,tags / a.mp4,train / b.mp4,test", {}, {"a.mp4": {"train"}, "b.mp4": {"test"}}),
        ("file,group,label,folder / a.mp4,1,1,1", {}, {"a.mp4": {"group", "label", "folder"}}),
        (
            "file;tags / a.mp4;Li, Jo|cat / b.mp4;Li, Jo",
            {},
            {"a.mp4": {"Li, Jo", "cat"}, "b.mp4": {"Li, Jo"}},
        ),
    ],
)
def test_options_and_look_alikes(table, options, expected):
    assert tags_of(labels_from(lines(table), **options)) == expected


@pytest.mark.parametrize("column", ["tgas", "0", "9", "file"])
def test_an_option_must_name_a_column_that_can_hold_tags(column):
    with pytest.raises(VidtagError, match=f"--tag-column.*{column}"):
        labels_from("file,tags\na.mp4,cat", tag_columns=[column])


def test_keeps_the_commonest_spelling():
    labels = labels_from(lines("file,tags / a.mp4,cat;Cafe\u0301 / b.mp4,Cat;ｃａｆé / c.mp4,Cat;CAT"))
    assert labels.tags == ["Caf\xe9", "Cat"]
    assert labels.videos[2].tags == ("Cat",)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["train", "val", "Holdout", ""], ["train", "train", "test", None]),
        (["train", "val", "train", "validation"], ["train", "test", "train", "test"]),
    ],
)
def test_validation_videos_are_the_test_set_only_if_there_is_no_other(given, expected):
    rows = "".join(f"{name},cat,{split},s{name < 'c'}\n" for name, split in zip(EXPECTED, given, strict=True))
    videos = labels_from(f"filepath,label,split,site\n{rows}").videos
    assert [video.split for video in videos] == expected
    assert [video.group for video in videos] == ["sTrue", "sTrue", "sFalse", "sFalse"]


def test_says_what_it_understood():
    assert labels_from("Filename;Title;Keywords;group\na.mp4;Ours;cat;1").description == (
        "tags.csv: a row per video (semicolon-separated); videos in 'Filename'; tags in 'Keywords'; "
        "groups in 'group'; not used: 'Title'."
    )


def test_own_csv_counts_only_tags_and_passes_over_errors(caplog):
    labels = labels_from(
        lines(
            "file,tags,status,message,file (score),group,label,site / "
            "v/a.mp4,file;label,ok,,0.9000,1,1,north / v/b.mp4,,partial,cut off,0.1000,0,0.2,south / "
            "v/c.mp4,,error,no video,,,, / v/gone.mp4,,error,no file,,,, / v/d.mp4,group"
        )
    )
    assert tags_of(labels) == {"a.mp4": {"file", "label"}, "b.mp4": set(), "d.mp4": {"group"}}
    assert [video.group for video in labels.videos] == ["north", "south", None]
    assert not caplog.messages
