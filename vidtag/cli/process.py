"""The `vidtag` command as a process: its standard streams, signals, messages and exit status."""

import io
import logging
import os
import signal
import sys
import threading
from _thread import interrupt_main
from errno import EBADF

from vidtag.errors import VidtagError
from vidtag.text import printable

log = logging.getLogger("vidtag")

_READS_VIDEOS = {"clips", "evaluate", "search", "shots", "sort", "tag", "train"}


def run() -> None:
    received = _stop_on_signals()
    status: str | int | None = 0
    try:
        # The work is shared out by video. Threads inside NumPy would only spin on the workers' cores.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
        _set_up_streams()
        _set_up_log()
        if _READS_VIDEOS.intersection(sys.argv[1:2]):
            from vidtag.extraction.workers import start_one_early

            start_one_early()
        status = _run_command()
    except BaseException:
        if not received:  # an interrupted import can raise anything
            raise
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # or Python tries again as it exits, and reports that
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(128 + received[0] if received else status)


def _run_command() -> str | int | None:
    from vidtag.cli.commands import app

    try:
        try:
            app(prog_name="vidtag")
        finally:
            sys.stdout.flush()
    except SystemExit as done:
        # Typer answers a broken pipe with 1, which here would mean that the other videos were done.
        return 2 if isinstance(done.__context__, BrokenPipeError) else done.code
    except VidtagError as error:
        log.error("%s", error)
    except BrokenPipeError:
        pass
    except OSError as error:
        if error.filename:
            log.error("%r: %s.", str(error.filename), error.strerror)
        else:
            log.error("%s.", "Standard output is closed" if error.errno == EBADF else error.strerror or error)
    return 2


def _stop_on_signals() -> list[int]:
    """Make `kill` and a closed terminal unwind as Ctrl-C does, removing drafts. Returns those seen."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def unraisable(event: sys.UnraisableHookArgs) -> None:
        if event.exc_type is KeyboardInterrupt:  # it fell in a finaliser, where Python drops exceptions
            threading.Timer(0.01, interrupt_main, received[:1]).start()
        else:
            sys.__unraisablehook__(event)

    sys.unraisablehook = unraisable
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    return received


def _set_up_streams() -> None:
    # A closed stream's number would go to the next file opened. Messages may be dropped, but results may
    # not, so standard output is opened for reading, which makes writing to it fail.
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_WRONLY if number == 2 else os.O_RDONLY)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "w" if number else "r", errors="backslashreplace"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.capitalize()}: "
        return prefix + "\n".join(map(printable, record.getMessage().split("\n")))


def _set_up_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
