from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from vidtag import defaults
from vidtag.cli.output import print_table
from vidtag.text import json_line, printable

if TYPE_CHECKING:
    from vidtag.model import Model

_FEW_EXAMPLES, _WEAK_AP = 5, 0.6


def info(model: Annotated[Path, Argument(metavar="[MODEL]")] = defaults.MODEL) -> None:
    """Show a model's settings, its tags, and how far to trust each."""
    from vidtag.model import load

    loaded = load(model)
    print(printable(f"model     {model}"))
    print(f"features  {'+'.join(loaded.features)}")
    print(printable(f"learner   {loaded.learner}, seed {loaded.seed}"))
    print(f"videos    {len(loaded.trained_on):,}\n")
    print_figures(loaded)


def print_figures(model: "Model", as_table: bool = True) -> None:
    """Each tag's examples and cross-validated figures."""
    rows = [
        {"tag": tag, **figures, "threshold": threshold}
        for tag, figures, threshold in zip(
            model.tags, model.figures, model.predictor.thresholds.tolist(), strict=False
        )
    ]
    if not as_table:
        print(*map(json_line, rows), sep="\n")
        return
    lines = [("tag", "examples", "precision", "recall", "AP", "threshold", "")]
    for row in rows:
        figures = (
            "-" if row[name] is None else f"{row[name]:.2f}"
            for name in ("precision", "recall", "ap", "threshold")
        )
        weak = row["examples"] < _FEW_EXAMPLES or (row["ap"] or 0) < _WEAK_AP
        lines.append((row["tag"], str(row["examples"]), *figures, "needs more examples" * weak))  # type: ignore[arg-type]
    print_table(lines, figures=range(1, 6))
    print("Precision, recall and AP are cross-validated.")
