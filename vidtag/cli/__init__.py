"""The `vidtag` command.

Each command parses its options, calls one function and prints. Heavy modules are imported inside the
commands, so that `--help` and every other command skip them.
"""


def main() -> None:
    # Neither this file nor `vidtag/__init__.py` imports anything first, so an early Ctrl-C is caught here.
    try:
        from vidtag.cli.process import run

        run()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
