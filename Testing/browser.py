"""Drives Chromium through the pipes of its DevTools protocol, so that no port is opened."""

import base64
import io
import json
import os
import re
import subprocess
from contextlib import contextmanager

import numpy as np
import PIL.Image

QUIET = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
PAPERS_INCHES = {"A4": (8.27, 11.69), "Letter": (8.5, 11)}
SETTLED = """new Promise((resolve, reject) => {
  const look = () => document.readyState === "complete" && !document.querySelector(
    "#viewer[hidden], [aria-busy=true]") ? resolve() : setTimeout(look, 10);
  requestAnimationFrame(() => requestAnimationFrame(look));
  setTimeout(() => reject(new Error("The page never settled.")), 60000);
})"""


@contextmanager
def chromium(profile):
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    options = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}", *QUIET, *as_root]
    # Chromium reads from descriptor 3 and writes to 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null', "sh", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


class Browser:
    """One tab. `requests` are the addresses that its page asked for, and `errors` what went wrong in it."""

    def __init__(self, process):
        self._process, self._unread, self._session = process, b"", {}
        self.requests, self.errors = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **parameters):
        message = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (reply := self._read()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _read(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1(2**20)
            assert more, "Chromium has ended."
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        method, facts = message.get("method"), message.get("params")
        if method == "Network.requestWillBeSent" and not facts["request"]["url"].startswith("data:"):
            self.requests.append(facts["request"]["url"])
        if method in ("Runtime.exceptionThrown", "Page.javascriptDialogOpening") or (
            method == "Log.entryAdded" and facts["entry"]["level"] == "error"
        ):
            self.errors.append(facts)
        return message

    def open(self, path, width=1400, height=900):
        self.requests, self.errors = [], []
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", url=path.as_uri())
        self.settle()

    def run(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, (reply, self.errors)
        return reply["result"].get("value")

    def settle(self):
        self.run(SETTLED)
        assert not self.errors, self.errors

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({selector!r})].map(found => found.innerText.trim())")

    def _middle(self, selector, text=""):
        return self.run(f"""{{
          const found = [...document.querySelectorAll({selector!r})]
            .find((element) => element.textContent.includes({text!r}));
          found.scrollIntoView({{block: "nearest"}});
          const {{x, y, width, height}} = found.getBoundingClientRect();
          ({{x: x + width / 2, y: y + height / 2}});
        }}""")

    def click(self, selector, text=""):
        middle = self._middle(selector, text)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **middle)
        self.settle()

    def wheel(self, selector, delta_px):
        middle = self._middle(selector)
        self.call("Input.dispatchMouseEvent", type="mouseWheel", deltaX=0, deltaY=delta_px, **middle)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.settle()

    def canvas(self, selector):
        """Return its pixels as red, green and blue."""
        url = self.run(f"document.querySelector({selector!r}).toDataURL()")
        return np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB"))

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def pdf(self, paper="A4"):
        width, height = PAPERS_INCHES[paper]
        return base64.b64decode(self.call("Page.printToPDF", paperWidth=width, paperHeight=height)["data"])

    def printed_pages(self):
        return max(len(re.findall(rb"/Type\s*/Page\b", self.pdf(paper))) for paper in PAPERS_INCHES)
