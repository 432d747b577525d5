"""Run the `vidtag` command as a user would."""

import json
import subprocess
import sys

VIDTAG = [sys.executable, "-m", "vidtag"]


def vidtag(*arguments, status=0, **options):
    done = subprocess.run(
        [*VIDTAG, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def json_lines(*arguments, **options):
    return [
        json.loads(line) for line in vidtag(*arguments, "--format", "jsonl", **options).stdout.splitlines()
    ]
