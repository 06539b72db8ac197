"""Runs the program under test, which is in the build directory that RDMAPKT_BUILD names."""
import contextlib
import dataclasses
import json
import os
import pathlib
import signal
import subprocess
import tempfile
import time

from . import process
from .netns import wait_for

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("RDMAPKT_BUILD", "build")
PROGRAM = BUILD / "apps" / "rdmapkt"


@dataclasses.dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def result(self):
        (only,) = self.json["results"]
        return only

    @property
    def causes(self):
        return [f"{found['layer']}/{found['cause']}" for found in self.json["findings"]]

    @property
    def topics(self):
        return [note["topic"] for note in self.json["notes"]]


class Running(contextlib.AbstractContextManager):
    def __init__(self, *args, inside=None, prefix=(), program=PROGRAM, **options):
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        self.process = process.start(inside.enter if inside else [], list(prefix), program, *args,
                                     stdout=self._out, stderr=self._err, stdin=subprocess.DEVNULL,
                                     **options)

    def __exit__(self, *_):
        process.end(self.process)
        self._out.close()
        self._err.close()

    @staticmethod
    def _text(file):
        return os.pread(file.fileno(), 1 << 26, 0).decode()

    def printed(self):
        return self._text(self._out) + self._text(self._err)

    def await_text(self, text):
        def has_said_it():
            ended = self.process.poll() is not None
            so_far = self.printed()
            assert text in so_far or not ended, f"it ended without saying '{text}':\n{so_far}"
            return text in so_far

        wait_for(has_said_it, f"'{text}'")
        return self

    def await_lines(self, count):
        wait_for(lambda: self._text(self._out).count("\n") >= count, f"{count} lines")

    def finish(self, seconds=120):
        self.process.wait(seconds)
        outcome = Outcome(self.process.returncode, self._text(self._out), self._text(self._err))
        print(" ".join(self.process.args), outcome.out[-5000:], outcome.err[-5000:], sep="\n")
        assert outcome.status in (0, 1, 2, 3), outcome.err
        return outcome

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        yield
        self.process.send_signal(signal.SIGCONT)

    def pause(self, seconds):
        with self.paused():
            time.sleep(seconds)

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish(30)


def stock_name(name):
    """The link through which the program stands in for one of perftest's tools."""
    return BUILD / "apps" / name


def rdmapkt(*args, **options):
    with Running(*args, **options) as running:
        return running.finish()


def assert_refused(outcome, *phrases):
    """Status 2 and one line, which has the value and then the remedy."""
    assert outcome.status == 2
    assert outcome.out == ""
    (line,) = outcome.err.splitlines()
    assert line.startswith("rdmapkt: ")
    for phrase in phrases:
        assert phrase in line


def assert_verdict(outcome, name, **keys):
    """The one finding, or "ok", with evidence and a next step."""
    verdict = outcome.json["verdict"]
    assert outcome.causes == ([] if name == "ok" else [name])
    assert "/".join(filter(None, [verdict["layer"], verdict["cause"]])) == name
    assert outcome.status == (0 if name == "ok" else 1)
    assert verdict["summary"] and verdict["evidence"] and verdict["next_step"]
    assert {key: verdict[key] for key in keys} == keys
