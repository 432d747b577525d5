"""One run of `vidtag review`: its videos, labels and model, and where each is kept."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from vidtag.app.decoding import Decoder
from vidtag.app.groups import Group, find_groups
from vidtag.app.labelling import Labelling, answers_path
from vidtag.app.library import Library, Stack
from vidtag.app.live_model import LiveModel
from vidtag.app.model_keeper import ModelKeeper
from vidtag.decision import words
from vidtag.errors import VidtagError
from vidtag.extraction.settings import Resources
from vidtag.files import check_output
from vidtag.labels import answers_file, read_labels
from vidtag.labels.table import ColumnOptions
from vidtag.model import load

_TABLE = "tags.csv"
_RESCAN_SECONDS = 2


class Session:
    def __init__(
        self,
        paths: Sequence[Path],
        labelling: Labelling,
        keeper: ModelKeeper,
        spec: str | None,
        resources: Resources,
    ) -> None:
        self.labelling, self.keeper = labelling, keeper
        self.features = keeper.choose_features(spec, resources.weights)
        if not self.features.keyframe_names:
            raise VidtagError("`vidtag review` needs features of pictures. Name some with --features.")
        self.library = Library(
            paths, self.features, resources, lambda: labelling.said.videos, self._videos_changed
        )
        self.live = LiveModel(labelling, self.library, keeper)
        self.decoder = Decoder()
        labelling.on_change = self.live.notify
        self._groups: tuple[Stack, list[Group]] = Stack(), []
        self._groups_lock = threading.Lock()
        self._scanned = time.monotonic()

    def start(self, found: Sequence[Path]) -> None:
        self.library.read(found)
        self.live.start()
        threading.Thread(target=self._load_words, daemon=True).start()

    def look_again(self) -> None:
        """For videos that were added, moved or removed."""
        if time.monotonic() - self._scanned > _RESCAN_SECONDS:
            self._scanned = time.monotonic()
            self.library.read()

    def groups(self) -> tuple[Stack, list[Group]]:
        with self._groups_lock:
            stack, encoder = self.library.stack, self.features.words
            if stack is not self._groups[0] and stack.videos:
                vocabulary = words.vocabulary(encoder) if encoder else None
                self._groups = stack, find_groups(stack, vocabulary)
            return self._groups

    def _videos_changed(self) -> None:
        self.labelling.follow_videos(self.library.places())
        self.live.notify()

    def _load_words(self) -> None:
        """Load the text encoder once there are videos, so that the first search need not wait for it."""
        while self.library.is_reading and not self.library.stack.videos:
            time.sleep(0.2)
        time.sleep(1)  # the first page goes first
        if (encoder := self.features.words) and self.library.stack.videos:
            with suppress(VidtagError, OSError):  # a search will meet the same error, and show it
                encoder.load_words()


@contextmanager
def open_session(
    paths: Sequence[Path],
    found: Sequence[Path],
    labels: Path | None,
    columns: ColumnOptions,
    model: Path,
    features: str | None,
    resources: Resources,
) -> Iterator[Session]:
    """Whatever can be refused is refused here. The videos are then read in the background."""
    source = labels or _find_labels(paths, model)
    table = answers_path(source)
    check_output(table)
    name = sha256(os.fsencode(table.resolve())).hexdigest()[:24]
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(Path(tempfile.gettempdir(), f"vidtag-{name}.lock"), timeout=0))
        except Timeout as error:
            raise VidtagError(
                f"Another `vidtag review` is using {str(table)!r}. Open its address, or stop it."
            ) from error
        labelling = Labelling(source, paths, columns)
        session = Session(paths, labelling, ModelKeeper(model, labelling), features, resources)
        for module in ("files", "scan"):  # they would say the same after every answer
            logging.getLogger(f"vidtag.{module}").setLevel(logging.ERROR)
        stack.callback(session.decoder.close)
        stack.callback(session.live.close)
        session.start(found)
        yield session


def _find_labels(paths: Sequence[Path], model: Path) -> Path:
    """The default of `--labels`. It is the same whether the command is run in the videos' folder or above."""
    folders = [path if path.is_dir() else path.parent for path in paths[:100]]
    tables = [folder / _TABLE for folder in (Path(), *folders)]
    above = folders[0].resolve().parent
    if any(above.glob("tags*.csv.history")):
        tables.append(Path(os.path.relpath(above / _TABLE)))
    if table := next(filter(Path.is_file, tables), None):
        return table
    if answers_file(folders[0]).exists():
        return folders[0]
    if model.exists() and paths[0].is_dir():  # names of folders are tags if the person has trained on them
        with suppress(VidtagError):
            if set(load(model).tags) <= set(read_labels(paths[0]).tags):
                return paths[0]
    return Path(_TABLE)
