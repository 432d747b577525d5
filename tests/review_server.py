"""Run `vidtag review` as a user would, and talk to it without a browser."""

import http.client
import json
import subprocess
import tempfile
import time
from urllib.parse import urlencode, urlsplit

from command import VIDTAG


class Server:
    def __init__(self, *arguments, port=0, browser=False):
        command = [*VIDTAG, "review", *map(str, arguments), "--port", str(port), "--jobs", "1"]
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command + ["--no-browser"] * (not browser), stdout=subprocess.PIPE, stderr=self._log, text=True
        )
        with self.process.stdout as output:
            self.address = output.readline().strip()
        assert self.address, self.stop()
        parts = urlsplit(self.address)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")
        self.cookie = {"Cookie": f"vidtag-{self.port}={self.token}"}

    def request(self, path, headers=None, body=None):
        """The response, with its `data`. Without `headers`, the cookie is sent."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=200)
        try:
            connection.request(
                "POST" if body else "GET", path, body, self.cookie if headers is None else headers
            )
            response = connection.getresponse()
            response.data = response.read()
            return response
        finally:
            connection.close()

    def get(self, view, **query):
        return self._json(self.request(f"/api/{view}?{urlencode(query)}"))

    def post(self, action, **fields):
        return self._json(self.request(f"/api/{action}", body=json.dumps(fields)))

    def settled(self):
        """The state, once every video is read and the model is up to date."""
        deadline = time.monotonic() + 200
        while (state := self.get("state"))["reading"] or state["learning"]:
            assert time.monotonic() < deadline
            time.sleep(0.15)
        assert state["problem"] is None
        return state

    def videos(self):
        """Digests by file name."""
        return {
            each["name"].split("/")[-1]: each["video"] for each in self.get("videos", count=10**6)["moments"]
        }

    def answer(self, tag, present, *names):
        videos = self.videos()
        return self.post("answer", tag=tag, answers=[{"video": videos[n], "present": present} for n in names])

    def stop(self):
        """Returns what it printed to standard error."""
        self.process.terminate()
        self.process.wait(120)
        self._log.seek(0)
        log = self._log.read()
        assert "Traceback" not in log, log
        return log

    @staticmethod
    def _json(response):
        assert response.status == 200, response.data
        return json.loads(response.data)
