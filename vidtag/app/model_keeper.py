"""Save the app's model where `vidtag tag` finds it, and lose nothing of one that is there already."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from vidtag import model_file
from vidtag.app.history import Tag
from vidtag.app.labelling import Labelling
from vidtag.bags import Bag
from vidtag.extraction.cache import Cache
from vidtag.extraction.settings import Recipe
from vidtag.features import CLASSIC, FeatureSet, choose
from vidtag.files import exists, reserve_kept_name
from vidtag.labels import LabelledVideo, TimeRange
from vidtag.model import Model, load
from vidtag.stamps import hash_files
from vidtag.text import count


class ModelKeeper:
    """A model that the app did not save is the person's.

    It is replaced only after a change in the app, only by one that has learned from all of its videos, and
    only once it has been copied. If it was trained on other videos altogether, its labels are carried on.
    """

    def __init__(self, path: Path, labelling: Labelling) -> None:
        model_file.check_target(path)
        self.path = path
        self.target = path
        """Where the app's model is saved: `path`, unless the person's model has to stay."""
        self.found = load(path) if exists(path) and path.stat().st_size else None
        """The model that was there at the start."""
        self.spec: str | None = None
        """The features, as `--features` names them. None for the default ones."""
        self.saved: Model | None = None
        self.notice: str | None = None
        self._labelling = labelling
        self._has_looked = False
        self._first_revision = labelling.history.revision
        self._bags: dict[str, Bag | None] = {}

    def choose_features(self, spec: str | None, weights: Path | None) -> FeatureSet:
        """Those asked for now or last time, or else the model's, unless it chose among the default ones."""
        self.spec = spec or self._labelling.history.features
        if not self.spec and self.found and self._is_theirs(self.path):
            own = set(self.found.features)
            if own <= set(CLASSIC) or not own <= set(choose(None, weights).names):
                self.spec = "+".join(self.found.features)
        return choose(self.spec, weights)

    def inherited(
        self, labelled: Collection[str], bags: Mapping[str, Bag], features: FeatureSet
    ) -> list[tuple[LabelledVideo, Bag]]:
        """Examples from the person's model. `labelled` and `bags` go by digest."""
        if not self._has_looked:
            self._take_tags(labelled)
            self._has_looked = True
        tags = self._inheriting_tags()
        labels = self._labelling.history.inherited if tags else {}
        if new := [digest for digest in labels if digest not in self._bags]:
            for digest, held in zip(new, Cache(Recipe(features)).get(new), strict=True):
                has_pictures = held and set(features.keyframe_names).isdisjoint(held.missing)
                self._bags[digest] = held.bag if held and has_pictures else None
        pairs = ((digest, bags.get(digest) or self._bags[digest]) for digest in labels)
        return [(_labelled(digest, labels[digest], tags), bag) for digest, bag in pairs if bag]

    def save(self, model: Model) -> None:
        history, target = self._labelling.history, self.path
        is_theirs = self._is_theirs(target)
        if history.revision == (self._first_revision if is_theirs else 0):
            return  # nothing has been changed in the app
        lacking = _videos_of(target) - model.trained_on.keys() - model.held_back.keys()
        lacks_inherited = self._inheriting_tags() and not lacking.isdisjoint(history.inherited)
        if (lacking and is_theirs) or lacks_inherited:
            target = self.path.with_suffix(f".review{self.path.suffix}")
            self.notice = (
                f"{self.path} was trained on {count(len(lacking), 'video')} that cannot be learned from "
                f"here, so it stays, and this model is saved as {target}. For one model of both, review "
                "those videos too, with their labels."
            )
        if self._is_theirs(target):
            copy = shutil.copy2(target, reserve_kept_name(target))
            if target == self.path:
                self.notice = (
                    f"{target} now learns from your answers. The model that was there is kept as {copy}."
                )
        model.save(target)
        self._labelling.note_model(hash_files([target]), self.spec)
        self.target, self.saved = target, model

    def _take_tags(self, labelled: Collection[str]) -> None:
        """Take on the tags and labels of the person's model, if none of its videos is labelled here."""
        labelling, found = self._labelling, self.found
        if not (found and found.trained_on and self._is_theirs(self.path)):
            return
        if {*labelled, *labelling.history.inherited}.isdisjoint(found.trained_on):
            tags = [Tag(name, found.descriptions.get(name, "")) for name in found.tags]
            labelling.inherit(f"Took the tags of {self.path.name}", tags, found.trained_on)
            self._first_revision = labelling.history.revision

    def _inheriting_tags(self) -> list[Tag]:
        return [tag for tag in self._labelling.said.tags.values() if tag.inherits]

    def _is_theirs(self, path: Path) -> bool:
        return exists(path) and hash_files([path]) not in self._labelling.history.models


def _videos_of(path: Path) -> set[str]:
    """The digests of the videos that the model in this file was trained on."""
    if not exists(path) or not path.stat().st_size:
        return set()
    _, facts, _ = model_file.read(path)
    return set(facts["trained_on"])


def _labelled(digest: str, said: Mapping[str, Any], tags: Sequence[Tag]) -> LabelledVideo:
    """What a model holds about a training video, under the names that its tags have now."""
    now = {old: tag.name for tag in tags for old in tag.inherits}
    closed = now.keys() - set(said.get("unknown", ())) if said.get("complete", True) else set()
    has = {now[old] for old in said["tags"] if old in now}
    lacks = {now[old] for old in closed.union(said.get("denied", ())) if old in now} - has
    ranges = tuple(TimeRange(now[old], *rest) for old, *rest in said.get("ranges", ()) if old in now)
    group = None if said.get("group") is None else f"group {said['group']} of the first model"
    return LabelledVideo(
        Path(digest), tuple(sorted(has)), group, complete=False, denied=frozenset(lacks), ranges=ranges
    )
