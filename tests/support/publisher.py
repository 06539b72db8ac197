"""Runs tests/tools/publisher.c: monitor's metrics server, with made-up figures."""
import contextlib
import os
import pathlib
import re
import subprocess

from . import process
from .program import BUILD
from .prometheus import METRICS_PORT

PUBLISHER = BUILD / "tests/publisher"


class Publisher(contextlib.AbstractContextManager):
    """If the block ends well, the server must close cleanly."""

    def __init__(self, namespace, tasks=2, peers=1, name="node", address="127.0.0.1", prefix=()):
        self.process = process.start(
            namespace.enter, list(prefix), PUBLISHER, address, METRICS_PORT, tasks, peers, [name],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.proc = pathlib.Path(f"/proc/{self.process.pid}")
        assert self.process.stdout.readline() == "0\n"

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.process.communicate(timeout=60)
                assert self.process.returncode == 0
        finally:
            self.process.kill()
            self.process.wait()

    def publish(self, findings=0):
        """Returns the number of the turn."""
        print(findings, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def descriptors(self):
        return len(os.listdir(self.proc / "fd"))

    def kibibytes(self, field):
        return int(re.search(rf"{field}:\s*(\d+)", (self.proc / "status").read_text())[1])
