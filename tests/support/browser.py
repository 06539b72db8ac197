"""Debian's Chromium, headless and in a network namespace that leads nowhere.

It is driven by the DevTools protocol over two pipes. Scripts that are evaluated that way are not
subject to the page's Content-Security-Policy.
"""
import base64
import contextlib
import itertools
import json
import os
import select
import signal
import subprocess

from . import process

SECONDS = 120
OPTIONS = ("--headless --no-sandbox --no-zygote --disable-gpu --disable-dev-shm-usage "
           "--disable-background-networking --disable-component-update --disable-extensions "
           "--disable-crash-reporter --no-first-run --no-proxy-server --hide-scrollbars "
           "--no-startup-window --disable-features=BackForwardCache --remote-debugging-pipe")
NO_BUSES = {"DBUS_SYSTEM_BUS_ADDRESS": "disabled:", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
# Chromium reads commands from descriptor 3 and answers on 4.
WITH_PIPES = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]


class Browser(contextlib.AbstractContextManager):
    def __init__(self, directory):
        self._process = process.start(
            "unshare --net", WITH_PIPES, "chromium", OPTIONS, [f"--user-data-dir={directory}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True,
            env={"PATH": os.environ["PATH"], "HOME": str(directory), **NO_BUSES})
        self._numbers = itertools.count(1)
        self._unread = b""
        self._session = {}
        self._events = []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Network", "Log":
            self._call(f"{domain}.enable")

    def __exit__(self, *_):
        """Chromium ends, and removes its temporary files, when its pipe is closed."""
        try:
            self._process.communicate(timeout=SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], SECONDS)[0], "Chromium is silent"
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

    def _call(self, method, **params):
        number = next(self._numbers)
        command = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def _seen(self, method):
        return [event["params"] for event in self._events if event["method"] == method]

    def open(self, path, width=1280, height=800):
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                   deviceScaleFactor=1, mobile=False)
        self._call("Page.setLifecycleEventsEnabled", enabled=True)
        self._events.clear()
        loader = self._call("Page.navigate", url=path.as_uri())["loaderId"]
        while not any((event["name"], event["loaderId"]) == ("load", loader)
                      for event in self._seen("Page.lifecycleEvent")):
            self._receive()

    def evaluate(self, script):
        answer = self._call("Runtime.evaluate", expression=script, returnByValue=True,
                            awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The value of `expression` for each element `e` that matches."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    @property
    def requests(self):
        """The URLs that the page has asked for, and its own."""
        return [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]

    @property
    def complaints(self):
        """What the console shows, such as violations of the page's policy."""
        return [event["entry"]["text"] for event in self._seen("Log.entryAdded")]

    def pdf(self):
        return base64.b64decode(self._call("Page.printToPDF")["data"])
