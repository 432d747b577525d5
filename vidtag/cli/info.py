from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from vidtag import defaults
from vidtag.cli.output import print_table
from vidtag.text import json_line, printable

if TYPE_CHECKING:
    from vidtag.model import Model

_EVIDENCE = {
    **dict.fromkeys(["classic", "moments", "histogram", "tamura"], "colour and texture"),
    "closeups": "close-ups",
    "name": "name",
    "motion": "motion",
    "sound": "sound",
    "trajectory": "trajectory",
}
"""What the table calls each thing that a tag can rely on. Any other is an encoder: "picture"."""


def info(model: Annotated[Path, Argument(metavar="[MODEL]")] = defaults.MODEL) -> None:
    """Show a model's settings, its tags, and how far to trust each."""
    from vidtag.model import load

    loaded = load(model)
    print(printable(f"model     {model}"))
    print(f"features  {'+'.join(loaded.features)}")
    print(printable(f"learner   {loaded.learner}, seed {loaded.seed}"))
    print(f"videos    {len(loaded.trained_on):,}\n")
    print_figures(loaded)


def print_figures(model: Model, as_table: bool = True) -> None:
    """Each tag's examples, cross-validated figures, and what it relies on."""
    untrained = {"examples": 0, "counter_examples": 0, "precision": None, "recall": None, "ap": None}
    rows = [
        {"tag": tag, **figures, "threshold": model.thresholds[tag], "relies_on": model.relies_on.get(tag, [])}
        for tag, figures in zip(model.tags, model.figures or [untrained] * len(model.tags), strict=True)
    ]
    if not as_table:
        print(*map(json_line, rows), sep="\n")
        return
    header = ["tag", "examples", "precision", "recall", "AP", "threshold", "relies on", "trust"]
    print_table([header, *(_cells(row, model) for row in rows)], figures=range(1, 6))
    if any(row["recall"] is not None for row in rows):
        print("Precision, recall and AP are cross-validated.")
    if any(said.get("ranges") for said in model.trained_on.values()):
        print("Each time range, and each stretch between two, counts as a video of its own.")


def _cells(row: dict[str, Any], model: Model) -> list[str]:
    from vidtag.trust import trust

    figures, threshold = [row["precision"], row["recall"], row["ap"]], row["threshold"]
    relied = ", ".join(dict.fromkeys(_EVIDENCE.get(name, "picture") for name in row["relies_on"])) or "-"
    if row["tag"] == model.blank:
        threshold, relied = None, "no other tag"
    others = row.get("counter_examples", len(model.trained_on) - row["examples"])  # format 1 has no count
    judged = trust(row["examples"], others, *figures)
    numbers = ("-" if each is None else f"{each:.2f}" for each in (*figures, threshold))
    verdict = f"{judged.words}. {judged.advice}" if judged.advice else judged.words
    return [row["tag"], str(row["examples"]), *numbers, relied, verdict]
