"""Make worker processes crash, hang or dawdle on files with certain names, and count what they decode."""

import os

_SITECUSTOMIZE = """
import ctypes, os, sys, time

def sabotaged(survey):
    def call(path, *arguments, **options):
        with open(os.environ["DECODED_LOG"], "a") as log:
            print(path.name, file=log)
        if path.name.startswith("crash"):
            os.kill(os.getpid(), 15)
        if path.name.startswith("hang"):
            ctypes.PyDLL(None).sleep(600)  # holds the interpreter, as a stuck decoder may
        for _ in range(round(10 * float(os.environ.get("DAWDLE", 0)))):
            time.sleep(0.1)
            options["heartbeat"]()
        return survey(path, *arguments, **options)
    return call

if sys.orig_argv[1:2] == ["-c"] and sys.orig_argv[2].endswith("serve()"):
    from vidtag.extraction import serving, task
    task.survey = sabotaged(task.survey)
    exec(os.environ.get("IN_WORKERS", ""))
elif "STALL" in os.environ:
    from vidtag.extraction import workers
    workers.STALL_SECONDS = int(os.environ["STALL"])
"""


class Faults:
    """Affects the processes that are started from now on, which also read three environment variables.

    `DAWDLE` is the seconds that each video takes, `STALL` those after which a silent worker counts as hung,
    and `IN_WORKERS` is code for each worker to run as it starts.
    """

    def __init__(self, folder, monkeypatch):
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        self._log = folder / "decoded.txt"
        self._log.touch()
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")]))
        monkeypatch.setenv("DECODED_LOG", str(self._log))

    def decoded(self):
        """The names of the files whose keyframes were chosen since the last call."""
        names = self._log.read_text().split()
        self._log.write_text("")
        return sorted(names)
