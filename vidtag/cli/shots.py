import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from vidtag.cells import csv_line, protect
from vidtag.cli import options
from vidtag.cli.output import Tally, print_table
from vidtag.text import clock, json_line, printable

if TYPE_CHECKING:
    from vidtag.jobs.find_shots import ShotsResult


def shots(
    paths: options.Paths,
    precise: Annotated[bool, Option("--precise", help="Look at every frame, for frame-exact cuts.")] = False,
    save_keyframes: Annotated[Path | None, Option(metavar="DIR", help="Save the keyframes as JPEG.")] = None,
    format: Annotated[str, Option(metavar="table|csv|jsonl", help="How to print.")] = "table",
    *,
    decoding: options.Decoding,
) -> None:
    """List the shots and keyframes of videos."""
    from vidtag.jobs.find_shots import shots_of

    format = options.one_of(format, _PRINTERS, "--format")
    results = shots_of(options.videos_in(paths), precise, save_keyframes, decoding.resources)
    tally = Tally()
    if format == "csv":
        print("file,shot,start,end,keyframes,status,message")
    for result in results:
        tally.add(result.status)
        _PRINTERS[format](result)
        sys.stdout.flush()
    raise Exit(tally.finish())


def _table(result: ShotsResult) -> None:
    print(printable(result.path) + (f"  ({clock(result.duration)})" if result.duration else ""))
    if result.message:
        print(printable(f"  {'ERROR' if result.status == 'error' else 'PARTLY READ'}: {result.message}"))
    rows = [
        (str(number), clock(shot.start), clock(shot.end), " ".join(clock(k.time) for k in shot.keyframes))
        for number, shot in enumerate(result.shots, 1)
    ]
    if rows:
        print_table([("  shot", "start", "end", "keyframes"), *rows], figures=range(3))


def _csv(result: ShotsResult) -> None:
    rows: list[tuple] = [
        (number, shot.start, shot.end, " ".join(str(each.time) for each in shot.keyframes))
        for number, shot in enumerate(result.shots, 1)
    ]
    for row in rows or [("",) * 4]:
        print(csv_line([protect(result.path), *map(str, row), result.status, protect(result.message or "")]))


_PRINTERS = {"table": _table, "csv": _csv, "jsonl": lambda result: print(json_line(asdict(result)))}
