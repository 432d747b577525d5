"""What a header says that its column holds."""

import functools
import re
import unicodedata
from enum import Enum


class Role(Enum):
    """Each value lists such headers, as `header_key` spells them."""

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


HOLD_TAGS = (Role.TAGS, Role.CLASS)
_ROLES = {name: role for role in Role for name in role.value.split()}
_ABOUT_TAGS = {"id", "ids", "by", "source", "type", "quality", "of", "num"}
_ABOUT_TAGS.update(Role.BOOKKEEPING.value.split(), Role.ABOUT.value.split())
_UNIT = "(s|sec|secs|seconds|h*mmss)?"
START = re.compile(f"(start|begin|beginn|anfang|debut|inicio){_UNIT}")
END = re.compile(f"(end|stop|ende|fin){_UNIT}")


def header_key(header: str) -> str:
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
    name = header_key(re.sub(r"(?<=\w) *[(\[][^\d].*[)\]]$", "", header[:100]))
    if re.fullmatch(r"(unnamed|column|spalte|colonne|columna|field)\d+", name):
        return Role.UNNAMED
    numbered = _ROLES.get(name.rstrip("0123456789"), Role.UNKNOWN)
    return numbered if numbered in HOLD_TAGS else _ROLES.get(name, Role.UNKNOWN)


def mentions_tags(header: str) -> bool:
    """True for `My keywords` and `className`, but not for `label_id` or `Tag count`."""
    words = _words(header)
    return any(_ROLES.get(word) in HOLD_TAGS for word in words) and _ABOUT_TAGS.isdisjoint(words)
