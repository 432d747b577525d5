"""What each column of a table is for, judged by its header and its cells."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import count, takewhile
from typing import NoReturn

from vidtag.cells import split_tags
from vidtag.errors import VidtagError
from vidtag.labels.records import REVIEW, SPLIT_NAMES, NoLabels
from vidtag.text import quoted, some, tag_key


class Role(Enum):
    """What a header says its column holds. Each value lists such headers, as `key` spells them."""

    FILE = """file files filename filepath path fullpath video videos videofile videofilename videopath
        videoname videoid clip clipname clipfile clippath movie name sourcefile originalfilename media datei
        dateiname pfad fichier nomdufichier nomdefichier chemin archivo nombredearchivo nombredelarchivo ruta
        arquivo ficheiro nomefile bestand bestandsnaam plik filnamn фаил 文件 文件名 ファイル ファイル名"""
    FOLDER = "folder foldername folderpath directory dir clipdirectory relativepath ordner dossier carpeta"
    TAGS = """tag tags label labels keyword keywords schlagwort schlagworte schlagworter stichwort stichworte
        stichworter etiquette etiquettes motcle motscles motsclefs etiqueta etiquetas palabrasclave
        palavraschave etichette parolechiave trefwoorden tagi nyckelord теги метки 标签 タグ"""
    CLASS = """class classes category categories species subject subjects topic topics genre genres animal
        animals action actions activity behaviour behavior annotation annotations commonname kategorie
        kategorien klasse tierart categorie classe espece categoria categorias clase especie choice choices"""
    GROUP = "group groups groupid groupname gruppe groupe grupo gruppo groep"
    SITE = "site siteid sitename"
    SPLIT = "split subset set partition"
    PRESENCE = "present presence applies value"
    BOOKKEEPING = """id no nr number index idx row fold reviewed checked verified done total sum count numtags
        ntags tagcount annotationid annotator leadtime agreement"""
    ABOUT = """title description caption note notes comment comments remarks date time datetime timestamp year
        duration length size fps width height resolution url link author owner creator editor reviewer
        camera location rating releases editorial status message confidence score start end titel
        beschreibung notiz notizen bemerkung kommentar datum titre titulo descripcion notas fecha createdat
        updatedat"""
    UNNAMED = " "  # Blank, or made up by a program: `Column3`.
    UNKNOWN = ""


_ROLES = {name: role for role in Role for name in role.value.split()}
_ABOUT_TAGS = {"id", "ids", "by", "source", "type", "quality", "of", "num"}
_ABOUT_TAGS.update(Role.BOOKKEEPING.value.split(), Role.ABOUT.value.split())
_UNIT = "(s|sec|secs|seconds|h*mmss)?"
_START, _END = f"(start|begin|beginn|anfang|debut|inicio){_UNIT}", f"(end|stop|ende|fin){_UNIT}"

_TICKS = frozenset("✓✔☑☒✅√")
YES = _TICKS.union("1x×+*ytj", ["yes", "true", "ja", "wahr", "oui", "vrai", "si", "sí", "sì", "sim", "waar"])
YES |= {"verdadero", "verdadeiro", "vero"}
NO = frozenset("☐✗✘❌-–—0nf").union(["", "no", "false", "nein", "falsch", "non", "faux", "não", "falso"])
NO |= {"nee", "onwaar"}
UNKNOWN = "?"
MISSING = frozenset({UNKNOWN, "na", "n/a", "nan"})
"""As R and pandas write it. Only among marks or times: a tag may be called NA."""

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ T-]*(?:[eE][-+]?\d+|%)?")
_DATE = re.compile(r"\d+([-./])\d+\1\d+.*|(?:19|20)\d\d")
_ANNOTATION = re.compile(r'[\[{].*"(?:choices|taxonomy|[a-z]*labels)":')


def key(header: str) -> str:
    """A header without its case, accents, spaces and punctuation."""
    return "".join(_words(header))


def _words(header: str) -> list[str]:
    letters = "".join(c for c in unicodedata.normalize("NFD", header) if not "\u0300" <= c <= "\u036f")
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", letters))
    return re.findall(r"[^\W_]+", spaced.casefold())


@functools.lru_cache(maxsize=4096)
def role_of(header: str) -> Role:
    """The role of a header that is a known name, perhaps numbered (`Tag 2`) or explained (`Tags (all)`)."""
    if header in ("", "#"):
        return Role.BOOKKEEPING if header else Role.UNNAMED
    name = key(re.sub(r"(?<=\w) *[(\[][^\d].*[)\]]$", "", header[:100]))
    if re.fullmatch(r"(unnamed|column|spalte|colonne|columna|field)\d+", name):
        return Role.UNNAMED
    numbered = _ROLES.get(name.rstrip("0123456789"))
    return numbered if numbered and numbered in (Role.TAGS, Role.CLASS) else _ROLES.get(name, Role.UNKNOWN)


def mark(cell: str) -> str:
    """A cell as `YES` and `NO` spell it."""
    text = tag_key(cell).removesuffix("\ufe0f")
    number = re.fullmatch(r"\+?0*([01])(?:[.,]0*)?(?:e\+?0+)?", text)
    return number[1] if number else text


@dataclass(frozen=True, eq=False)
class Column:
    """One column, with its cells in the rows that name a video. `number` counts from 0."""

    number: int
    heading: str
    cells: Sequence[str]

    @property
    def title(self) -> str:
        """The column as messages name it."""
        return quoted(self.heading) if self.heading else f"column {self.number + 1}"

    @property
    def role(self) -> Role:
        return role_of(self.heading)

    @functools.cached_property
    def values(self) -> set[str]:
        return set(self.cells) - {""}

    @functools.cached_property
    def odd_values(self) -> set[str]:
        """The values that say neither yes, no nor unknown. The column's own header says yes."""
        marks = {tag_key(self.heading), *YES, *NO, *(MISSING if self.has_some_marks else [UNKNOWN])}
        return {value for value in self.values if mark(value) not in marks}

    @property
    def is_marks(self) -> bool:
        return bool(self.values) and not self.odd_values

    @property
    def has_some_marks(self) -> bool:
        return any(mark(value) in YES or mark(value) == "0" for value in self.values)

    @property
    def is_numbering(self) -> bool:
        return len(self.values) == len(self.cells) and all(map(_NUMBER_OR_DATE.fullmatch, self.values))

    @functools.cached_property
    def tags(self) -> set[str]:
        return {tag_key(tag) for value in self.values for tag in split_tags(value)}


@dataclass
class Columns:
    """The columns in use."""

    lists: list[Column] = field(default_factory=list)
    """Cells hold tags."""
    marks: list[Column] = field(default_factory=list)
    """The header is a tag, and cells say whether it applies."""
    are_counts: bool = False
    """In `marks`, any number above 0 says yes."""
    group: Column | None = None
    split: Column | None = None
    presence: Column | None = None
    """Cells say whether the row's tags apply."""
    start: Column | None = None
    end: Column | None = None


def choose_columns(
    free: list[Column], named: list[Column], group: Column | None, file_column: int, namesakes: frozenset[int]
) -> Columns:
    """Add to the columns of tags and of groups that the user has `named`, from those that are `free`.

    `namesakes` are the numbers of columns that name the videos a second time.
    """
    candidates = [column for column in [*named, *free] if column.values]
    # With a column per tag, `group`, `start` or `present` above ones and zeros is a tag like the others.
    is_long = any(column.role is Role.TAGS and column.odd_values for column in candidates)
    is_long |= {Role.TAGS, Role.PRESENCE} <= {column.role for column in [*named, *free]}
    is_wide = not is_long and sum(column.is_marks for column in candidates) > 1
    about = [column for column in free if not (is_wide and column.is_marks)]

    def first(fits: Callable[[Column], object]) -> Column | None:
        return next(filter(fits, about), None)

    chosen = Columns()
    chosen.group = group or first(lambda c: c.role is Role.GROUP and c.values)
    chosen.group = chosen.group or first(lambda c: c.role is Role.SITE and c.values)
    is_spare = sum(column is not chosen.group for column in candidates) > 1
    chosen.split = first(lambda column: _is_split(column, is_spare=is_spare))
    start, end = (first(functools.partial(_is_time, name)) for name in (_START, _END))
    if start and end:
        chosen.start, chosen.end = start, end
    free = [c for c in free if c not in (chosen.group, chosen.split, chosen.start, chosen.end)]
    if (
        named
        or any(c.odd_values and c.role in (Role.TAGS, Role.CLASS, Role.UNKNOWN) for c in free)
        or is_long
    ):
        chosen.presence = first(
            lambda c: c.role is Role.PRESENCE and (c.is_marks or key(c.heading) != "value")
        )
    free = [column for column in free if column is not chosen.presence]
    # A second column of names is not tags, but `cat.mp4,cat` may well be.
    others = [column for column in free if not (column.heading and column.number in namesakes)]
    free = others if any(column.values for column in others) else free

    if named:
        headed = [column for column in named if column.role not in (Role.TAGS, Role.UNNAMED)]
        odd = [value for column in headed for value in column.odd_values]
        chosen.are_counts = len(headed) > 1 and all(re.fullmatch(r"[1-9]\d{0,2}", value) for value in odd)
        if chosen.are_counts or any(column.is_marks for column in headed):
            chosen.marks = [c for c in headed if chosen.are_counts or c.is_marks or c.has_some_marks]
        chosen.lists = _with_spill([column for column in named if column not in chosen.marks], free)
    else:
        chosen.lists, chosen.marks = _tag_columns(free, file_column)
    used = {mark(value) for column in chosen.marks for value in column.values}
    if "x" in used and used & _TICKS:
        raise VidtagError("it has both ticks and 'x', which may mean yes or no. Write 1 and 0.")
    return chosen


def _is_split(column: Column, *, is_spare: bool) -> bool:
    """Under another header than `split`, a column that is not needed for tags must name two splits."""
    parts = {SPLIT_NAMES.get(tag_key(value)) for value in column.values}
    if column.role is Role.SPLIT:
        return any(parts)
    return is_spare and column.role not in (Role.TAGS, Role.CLASS) and all(parts) and len(parts) > 1


def _is_time(name: str, column: Column) -> bool:
    """Dates under `start` and `end` are when a camera was out, or the like."""
    holds_dates = column.values and all(map(_DATE.fullmatch, column.values))
    return bool(re.fullmatch(name, key(column.heading))) and not holds_dates


def _tag_columns(free: list[Column], file_column: int) -> tuple[list[Column], list[Column]]:
    """The columns of lists and of marks, by the first of these rules that finds any."""
    marks = [c for c in free if c.is_marks and c.role not in (Role.BOOKKEEPING, Role.UNNAMED)]
    if len(marks) == 1 and (marks[0].role is Role.TAGS or key(marks[0].heading) in ("class", "category")):
        marks = []  # Classes numbered 0 and 1.
    is_mark = set(marks).__contains__
    text = [column for column in free if column.values and not is_mark(column)]
    unknown = [column for column in text if column.role is Role.UNKNOWN]

    # 1. Label Studio's annotations.
    if annotated := [column for column in text if any(map(_ANNOTATION.match, column.values))]:
        return [c for c in text if c in annotated or key(c.heading) in ("choice", "choices")], []
    # 2. A header that says tags, else one that says a class, else one that mentions either.
    for lists in (
        [column for column in text if column.role is Role.TAGS],
        [column for column in text if column.role is Role.CLASS],
        [column for column in unknown if _mentions_tags(column.heading)],
    ):
        kinds = {key(column.heading).rstrip("0123456789").removesuffix("s") for column in lists}
        if len(kinds) > 1 or (lists and len(marks) > 1 and lists[0].role is not Role.TAGS):
            _ambiguous([*lists, *marks])
        if lists:
            return _with_spill(lists, free), []
    # 3. A column per tag. One with a slip among its marks is taken too, so that the slip is reported.
    if marks:
        slipped = [column for column in unknown if column.has_some_marks]
        if len(marks) == 1 and len(unknown) > len(slipped):
            _ambiguous([*unknown, *marks])
        return [], sorted(marks + slipped, key=lambda column: column.number)
    # 4. A column for tags that is still empty, else the only column that could hold them.
    unknown = [column for column in unknown if not column.is_numbering] or unknown
    if len(lists := [column for column in free if column.role is Role.TAGS][:1] or unknown) == 1:
        return _with_spill(lists, free), []
    # 5. Columns without a header.
    if unknown or not (unnamed := [column for column in free if column.role is Role.UNNAMED]):
        _ambiguous(unknown or text)
    return _one_list([column for column in unnamed if column.values], file_column), []


def _mentions_tags(header: str) -> bool:
    """True for `My keywords` and `className`, but not for `label_id` or `Tag count`."""
    words = _words(header)
    return any(_ROLES.get(word) in (Role.TAGS, Role.CLASS) for word in words) and _ABOUT_TAGS.isdisjoint(
        words
    )


def _with_spill(lists: list[Column], free: list[Column]) -> list[Column]:
    """Tags run on into the columns without a header that follow a column of tags."""
    unnamed = {column.number: column for column in free if column.role is Role.UNNAMED}
    after = (takewhile(unnamed.__contains__, count(c.number + 1)) for c in lists if c.heading)
    spill = [unnamed[number] for numbers in after for number in numbers if unnamed[number].values]
    return sorted(lists + spill, key=lambda column: column.number)


def _one_list(lists: list[Column], file_column: int) -> list[Column]:
    """Without a header, several columns are all tags only if they look like one list that runs on."""
    if len(lists) > 1:
        lists = [column for column in lists if column.number > file_column or not column.is_numbering]
    if not lists or (len(lists) > 1 and all(column.is_marks for column in lists)):
        _ambiguous(lists, "A table with a column per tag needs a header that names the tags. ")
    first, *others = lists
    columns_with = Counter(tag for column in lists for tag in column.tags)
    has_lists = any(len(split_tags(value)) > 1 for value in first.values)
    for column in (column for column in others if all(columns_with[tag] == 1 for tag in column.tags)):
        is_full = len(column.cells) > 2 and all(column.cells)
        stands_alone = any(cell and not left for left, cell in zip(first.cells, column.cells, strict=True))
        if is_full or stands_alone or has_lists:
            _ambiguous(lists)
    return lists


def _ambiguous(columns: list[Column], advice: str = "") -> NoReturn:
    if not columns:
        raise NoLabels(f"it lists videos but no tags. Put the tags in a column beside the videos. {REVIEW}")
    examples = [f"{c.title} ({quoted(next(filter(None, c.cells), ''))}, ...)" for c in columns]
    raise VidtagError(
        f"cannot tell which columns hold the tags: {some(examples, 9)}. {advice}"
        "Name each with --tag-column, by header or by number, and a column of groups with --group-column."
    )
