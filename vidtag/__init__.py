"""Learn your own tags from whole-video labels, then find which tags a new video has, and when."""

TYPE_CHECKING = False  # Not from `typing`: the command cannot catch Ctrl-C until this file has run.
if TYPE_CHECKING:
    from vidtag.errors import VidtagError as VidtagError
    from vidtag.evaluation import evaluate as evaluate
    from vidtag.jobs.embed import embed as embed
    from vidtag.jobs.find_shots import find_shots as find_shots
    from vidtag.jobs.search import search as search
    from vidtag.jobs.train import train as train
    from vidtag.model import Model as Model
    from vidtag.model import from_words as from_words
    from vidtag.model import load as load
    from vidtag.results import Segment as Segment
    from vidtag.results import TagResult as TagResult

__version__ = "0.2.0"

# Imported on first use, so that each command and each worker pays only for what it needs.
_HOMES = {
    "Model": "model",
    "Segment": "results",
    "TagResult": "results",
    "VidtagError": "errors",
    "embed": "jobs.embed",
    "evaluate": "evaluation",
    "find_shots": "jobs.find_shots",
    "from_words": "model",
    "load": "model",
    "search": "jobs.search",
    "train": "jobs.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'vidtag' has no attribute {name!r}")
    return getattr(import_module(f"vidtag.{_HOMES[name]}"), name)
