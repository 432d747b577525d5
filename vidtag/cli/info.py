from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from vidtag import defaults
from vidtag.cli.output import print_table
from vidtag.text import json_line, printable

if TYPE_CHECKING:
    from vidtag.model import Model

_PLAIN = {
    **dict.fromkeys(["classic", "moments", "histogram", "tamura"], "colour and texture"),
    "closeups": "close-ups",
    **{name: name for name in ("name", "motion", "sound")},
}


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
    """Each tag's examples, cross-validated figures, and what it relies on."""
    from vidtag.measures import trust

    rows = [
        {"tag": tag, **figures, "threshold": model.thresholds[tag], "relies_on": model.relies_on.get(tag, [])}
        for tag, figures in zip(model.tags, model.figures, strict=False)
    ]
    if not as_table:
        print(*map(json_line, rows), sep="\n")
        return
    lines = [["tag", "examples", "precision", "recall", "AP", "threshold", "relies on", "trust"]]
    for row in rows:
        is_blank, figures = row["tag"] == model.blank, [row["precision"], row["recall"], row["ap"]]
        numbers = (
            "-" if each is None else f"{each:.2f}"
            for each in (*figures, None if is_blank else row["threshold"])
        )
        relied = ", ".join(dict.fromkeys(_PLAIN.get(name, "picture") for name in row["relies_on"]))
        judged = trust(
            row["examples"], row.get("counter_examples", len(model.trained_on) - row["examples"]), *figures
        )
        verdict = f"{judged.words}. {judged.advice}" if judged.advice else judged.words
        lines.append(
            [
                row["tag"],
                str(row["examples"]),
                *numbers,
                "no other tag" if is_blank else relied or "-",
                verdict,
            ]
        )
    print_table(lines, figures=range(1, 6))
    print("Precision, recall and AP are cross-validated.")
