"""Make worker processes crash, hang or dawdle on files with certain names, and count what they decode."""

import os

_SITECUSTOMIZE = """
import ctypes, os, sys, time

def sabotage(frame_event, arguments):
    if frame_event != "open" or sys._getframe(2).f_code.co_name != "open_video":
        return
    name = os.path.basename(arguments[0])
    with open(os.environ["DECODED_LOG"], "a") as log:
        print(name, file=log)
    if name.startswith("crash"):
        os.kill(os.getpid(), 9)
    if name.startswith("hang"):
        ctypes.PyDLL(None).sleep(600)  # holds the interpreter, as a stuck decoder may
    time.sleep(float(os.environ.get("DAWDLE", 0)))

if "DECODED_LOG" in os.environ:
    sys.addaudithook(sabotage)
    if "STALL" in os.environ:
        from vidtag.extraction import watchdog
        watchdog.STALL_SECONDS = float(os.environ["STALL"])
"""


class Faults:
    """Processes started after this exists are affected."""

    def __init__(self, folder, monkeypatch):
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        self._log = folder / "decoded.txt"
        self._log.touch()
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")]))
        monkeypatch.setenv("DECODED_LOG", str(self._log))

    def decoded(self):
        """The names of the files decoded since the last call."""
        names = self._log.read_text().split()
        self._log.write_text("")
        return sorted(names)
