"""Drives Chromium through pipes, and Firefox through WebDriver BiDi on a loopback port of its choosing."""

import asyncio
import base64
import io
import json
import os
import subprocess
import time
from contextlib import closing, contextmanager
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import PIL.Image

QUIET = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
OFFLINE = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'
PAPERS_INCHES = {"A4": (8.27, 11.69), "Letter": (8.5, 11)}
WEBDRIVER_KEYS = {"Tab": "\ue004", "ArrowLeft": "\ue012", "ArrowUp": "\ue013"}
WEBDRIVER_KEYS |= {"ArrowRight": "\ue014", "ArrowDown": "\ue015", "Enter": "\ue006"}
WAIT_LIMIT_S = 60
SETTLED = """new Promise((resolve, reject) => {
  const look = () => document.readyState === "complete" && !document.querySelector(
    "#viewer[hidden], [aria-busy=true]") ? resolve() : setTimeout(look, 10);
  requestAnimationFrame(() => requestAnimationFrame(look));
  setTimeout(() => reject(new Error("The page never settled.")), 60000);
})"""


class Printed(NamedTuple):
    pages: int
    smallest_pt: float
    text: str


class Browser:
    """One tab. `requests` are the addresses that its page asked for, and `errors` what went wrong in it."""

    def __init__(self):
        self.requests, self.errors, self.loads = [], [], 0

    def call(self, method, **parameters):
        self._send({"id": 1, "method": method, "params": parameters})
        while "id" not in (reply := json.loads(self._receive())):
            self._note(reply["method"], reply["params"])
        assert "error" not in reply, reply
        return reply["result"]

    def _requested(self, address):
        self.requests += [address] * (not address.startswith("data:"))

    def open(self, path, width=1400, height=900):
        self.requests, self.errors = [], []
        self._resize(width, height)
        with self.loading():
            self._navigate(path.as_uri())

    @contextmanager
    def loading(self):
        """Wait for the page that the block leads to."""
        loads, deadline = self.loads, time.monotonic() + WAIT_LIMIT_S
        yield
        while self.loads == loads:
            assert time.monotonic() < deadline, "No page was loaded."
            time.sleep(0.01)
            self.call(self.IDLE_CALL)
        self.settle()

    def reload(self):
        with self.loading():
            self.run("void setTimeout(() => location.reload(), 50)")

    def settle(self):
        self.run(SETTLED)
        assert not self.errors, self.errors

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({selector!r})].map(found => found.innerText.trim())")

    def unfold(self):
        self.run("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")

    def middle(self, selector, text=""):
        return np.array(
            self.run(f"""{{
              const found = [...document.querySelectorAll({selector!r})]
                .find((element) => element.textContent.includes({text!r}));
              found.scrollIntoView({{block: "nearest"}});
              const {{x, y, width, height}} = found.getClientRects()[0];
              [x + width / 2, y + height / 2];
            }}""")
        )

    def click(self, selector, text=""):
        self.drag([self.middle(selector, text)])

    def follow(self, selector, text=""):
        with self.loading():
            self._drag([[self.middle(selector, text).round().tolist()]], is_touch=False)

    def drag(self, *paths, is_touch=False):
        """Press at the start of each path, one for each finger, and let go at its end."""
        self._drag(np.round(paths).tolist(), is_touch=is_touch)
        self.settle()

    def canvas(self, selector):
        """Return its pixels as red, green and blue."""
        url = self.run(f"document.querySelector({selector!r}).toDataURL()")
        return np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB"))

    def printed(self, paper="Letter"):
        """Read the PDF. US Letter is the shorter paper."""
        command = ["pdftohtml", "-xml", "-i", "-zoom", "3", "-stdout", "-", "unused"]
        tree = ElementTree.fromstring(subprocess.check_output(command, input=self.pdf(paper)))
        sizes_pt = [int(font.get("size")) / 3 for font in tree.iter("fontspec")]
        return Printed(len(tree.findall("page")), min(sizes_pt), " ".join("".join(tree.itertext()).split()))


class Chromium(Browser):
    IDLE_CALL = "Browser.getVersion"

    def __init__(self, process):
        super().__init__()
        self._process, self._unread, self._session = process, b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _send(self, message):
        self._process.stdin.write(json.dumps(message | self._session).encode() + b"\0")
        self._process.stdin.flush()

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1(2**20)
            assert more, "Chromium has ended."
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        return text

    def _note(self, method, facts):
        self.loads += method == "Page.loadEventFired"
        if method == "Network.requestWillBeSent":
            self._requested(facts["request"]["url"])
        if method in ("Runtime.exceptionThrown", "Page.javascriptDialogOpening") or (
            method == "Log.entryAdded" and facts["entry"]["level"] == "error"
        ):
            self.errors.append(facts)

    def _resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def _navigate(self, url):
        self.call("Page.navigate", url=url)

    def run(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, (reply, self.errors)
        return reply["result"].get("value")

    def _drag(self, paths, is_touch):
        for step, points in enumerate(zip(*paths, strict=True)):
            places = [{"x": x, "y": y} for x, y in points]
            if is_touch:
                fingers = [place | {"id": number} for number, place in enumerate(places)]
                kind = "touchMove" if step else "touchStart"
                self.call("Input.dispatchTouchEvent", type=kind, touchPoints=fingers)
            else:
                self._mouse("mouseMoved" if step else "mousePressed", buttons=1, **places[0])
        if is_touch:
            self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        else:
            self._mouse("mouseReleased", **places[0])

    def _mouse(self, kind, **facts):
        self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **facts)

    def hover(self, point):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=point[0], y=point[1])
        self.settle()

    def wheel(self, selector, delta_px):
        x, y = self.middle(selector)
        self.call("Input.dispatchMouseEvent", type="mouseWheel", deltaX=0, deltaY=delta_px, x=x, y=y)
        self.settle()

    def press(self, *keys):
        for key in keys:
            # Only with its code does a key do what the browser itself would.
            code = {"Tab": 9, " ": 32, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
            for kind in ("keyDown", "keyUp"):
                self.call(
                    "Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code.get(key, 0)
                )
        self.settle()

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def pdf(self, paper="A4"):
        width, height = PAPERS_INCHES[paper]
        return base64.b64decode(self.call("Page.printToPDF", paperWidth=width, paperHeight=height)["data"])


class Firefox(Browser):
    IDLE_CALL = "session.status"

    def __init__(self, loop, socket):
        super().__init__()
        self._loop, self._socket = loop, socket
        self.call("session.new", capabilities={})
        self._tab = {"context": self.call("browsingContext.create", type="tab")["context"]}
        events = ["log.entryAdded", "network.beforeRequestSent", "browsingContext.userPromptOpened"]
        self.call(
            "session.subscribe", events=[*events, "browsingContext.load"], contexts=[*self._tab.values()]
        )

    def _send(self, message):
        async def send():
            await self._socket.write_message(json.dumps(message))

        self._loop.run_until_complete(send())

    def _receive(self):
        async def receive():
            return await asyncio.wait_for(self._socket.read_message(), 2 * WAIT_LIMIT_S)

        return self._loop.run_until_complete(receive())

    def _note(self, method, facts):
        if method == "browsingContext.load":
            self.loads += 1
            # Firefox reports no request for a file.
            self._requested(facts["url"])
        elif method == "network.beforeRequestSent":
            if not facts["navigation"]:
                self._requested(facts["request"]["url"])
        elif facts.get("level", "error") == "error":
            self.errors.append(facts)

    def _resize(self, width, height):
        self.call("browsingContext.setViewport", **self._tab, viewport={"width": width, "height": height})

    def _navigate(self, url):
        self.call("browsingContext.navigate", **self._tab, url=url)

    def run(self, expression):
        as_json = (
            f"Promise.resolve((0, eval)({json.dumps(expression)})).then((own) => JSON.stringify(own ?? null))"
        )
        reply = self.call("script.evaluate", expression=as_json, target=self._tab, awaitPromise=True)
        assert reply["type"] == "success", (reply, self.errors)
        return json.loads(reply["result"]["value"])

    def _act(self, *sources):
        self.call("input.performActions", **self._tab, actions=sources)

    def _drag(self, paths, is_touch):
        kind, sources = "touch" if is_touch else "mouse", []
        for number, path in enumerate(paths):
            first, *others = ({"type": "pointerMove", "x": x, "y": y} for x, y in path)
            down, up = ({"type": name, "button": 0} for name in ("pointerDown", "pointerUp"))
            source = {"type": "pointer", "id": f"{kind}{number}", "parameters": {"pointerType": kind}}
            sources.append(source | {"actions": [first, down, *others, up]})
        self._act(*sources)

    def hover(self, point):
        move = {"type": "pointerMove", "x": point[0], "y": point[1]}
        self._act({"type": "pointer", "id": "mouse0", "actions": [move]})
        self.settle()

    def wheel(self, selector, delta_px):
        x, y = map(round, self.middle(selector))
        scroll = {"type": "scroll", "x": x, "y": y, "deltaX": 0, "deltaY": delta_px}
        self._act({"type": "wheel", "id": "wheel", "actions": [scroll]})
        self.settle()

    def press(self, *keys):
        values = [WEBDRIVER_KEYS.get(key, key) for key in keys]
        actions = [{"type": kind, "value": value} for value in values for kind in ("keyDown", "keyUp")]
        self._act({"type": "key", "id": "keys", "actions": actions})
        self.settle()

    def screenshot(self):
        return base64.b64decode(self.call("browsingContext.captureScreenshot", **self._tab)["data"])

    def pdf(self, paper="A4"):
        width, height = (2.54 * inches for inches in PAPERS_INCHES[paper])
        reply = self.call("browsingContext.print", **self._tab, page={"width": width, "height": height})
        return base64.b64decode(reply["data"])


@contextmanager
def started(command, **streams):
    with subprocess.Popen(command, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def chromium(profile):
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    options = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}", *QUIET, *as_root]
    # Chromium reads from descriptor 3 and writes to 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null', "sh", *options]
    with started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Chromium(process)


@contextmanager
def firefox(profile):
    from tornado.websocket import websocket_connect

    async def connected():
        while not (file := profile / "WebDriverBiDiServer.json").exists() or not file.stat().st_size:
            await asyncio.sleep(0.05)
        port = json.loads(file.read_text())["ws_port"]
        return await websocket_connect(f"ws://127.0.0.1:{port}/session", max_message_size=2**28)

    (profile / "user.js").write_text(OFFLINE)
    command = ["firefox-esr", "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        started(command, env=os.environ | {"HOME": str(profile)}, **quiet),
        closing(asyncio.new_event_loop()) as loop,
    ):
        socket = loop.run_until_complete(asyncio.wait_for(connected(), WAIT_LIMIT_S))
        try:
            yield Firefox(loop, socket)
        finally:
            socket.protocol.stream.close()


STARTERS = {"chromium": chromium, "firefox-esr": firefox}
