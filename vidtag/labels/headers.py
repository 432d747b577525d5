"""What people call their columns, and what they write for yes and no."""

import functools
import re
import unicodedata
from enum import Enum

from vidtag.text import tag_key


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
        kategorien klasse tierart categorie classe espece categoria categorias clase especie"""
    GROUP = "group groups groupid groupname gruppe groupe grupo gruppo groep"
    SITE = "site siteid sitename"
    SPLIT = "split subset set partition"
    PRESENCE = "present presence applies value"
    BOOKKEEPING = """id no nr number index idx row fold reviewed checked verified done total sum count numtags
        ntags tagcount"""
    ABOUT = """title description caption note notes comment comments remarks date time datetime timestamp year
        duration length size fps width height resolution url link author owner creator editor reviewer
        annotator camera location rating releases editorial status message confidence score start end titel
        beschreibung notiz notizen bemerkung kommentar datum titre titulo descripcion notas fecha"""
    UNNAMED = " "  # Blank, or made up by a program: `Column3`.
    UNKNOWN = ""


_ROLES = {name: role for role in Role for name in role.value.split()}
_ABOUT_TAGS = {"id", "ids", "by", "source", "type", "quality", "of", "num", *Role.BOOKKEEPING.value.split()}

TICKS = frozenset("✓✔☑☒✅√")
YES = TICKS | {
    *("1", "x", "×", "+", "*", "y", "yes", "t", "true"),
    *("j", "ja", "wahr", "oui", "vrai", "si", "sí", "sì", "sim", "verdadero", "verdadeiro", "vero", "waar"),
}
NO = frozenset("☐✗✘❌-–—") | {
    *("", "0", "n", "no", "f", "false"),
    *("nein", "falsch", "non", "faux", "não", "falso", "nee", "onwaar"),
}


def key(header: str) -> str:
    """A header without its case, accents, spaces and punctuation."""
    return "".join(_words(header))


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


def mentions_tags(header: str) -> bool:
    """True for `My keywords` and `className`, but not for `label_id` or `Tag count`."""
    words = _words(header)
    roles = {_ROLES.get(word) for word in words}
    is_about_them = Role.ABOUT in roles or not _ABOUT_TAGS.isdisjoint(words)
    return bool(roles & {Role.TAGS, Role.CLASS}) and not is_about_them


def mark(cell: str) -> str:
    """A cell as `YES` and `NO` spell it."""
    text = tag_key(cell).removesuffix("\ufe0f")
    number = re.fullmatch(r"\+?0*([01])(?:[.,]0*)?(?:e\+?0+)?", text)
    return number[1] if number else text


def _words(header: str) -> list[str]:
    letters = "".join(c for c in unicodedata.normalize("NFD", header) if not "\u0300" <= c <= "\u036f")
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", letters))
    return re.findall(r"[^\W_]+", spaced.casefold())
