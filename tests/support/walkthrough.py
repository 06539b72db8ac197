"""Reruns the commands of a page, and compares what they print with what the page shows.

A step is a line such as `gpu01$ rdmapkt doctor` in a ```console block, with the output below it.
A `#` in the prompt means root. The output is compared in items, which are a line and the indented
lines that continue it. A line `...` stands for any items. Line breaks and spacing do not count.

    with Walkthrough("docs/page.md", varying=["lost # of # probes"]) as page:
        with page.started(Terminal("gpu02#", far.enter)) as server:
            wait_for_text(server, "Serving")
            page.run(Terminal("gpu01#", near.enter), status=1)

With RDMAPKT_REWRITE=1, the page gets the fresh output instead. An output without `...` is replaced
whole. In another, each item is replaced by the fresh one that is most like it.
"""
import contextlib
import dataclasses
import difflib
import os
import re

from .netns import wait_for
from .program import PROGRAM, ROOT, Running

BLOCK = re.compile(r"^```console\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PROMPT = r"[\w-]*[$#]"
STEP = re.compile(rf"^({PROMPT}) (.*)\n((?:(?!{PROMPT} ).*\n)*)", re.MULTILINE)
ITEM = re.compile(r".*\S.*\n(?:[ \t].*\S.*\n)*\n*")
GAP = "..."
GAP_LINE = f"{GAP}\n"
SECONDS = 300  # for one command, which may run in an emulated guest on a busy host

NUMBER = r"\d+(?:\.\d+)?"
ALWAYS_VARYING = [r"\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z| [+-]\d{4})", r"\b# (?:ns|us|ms|s)\b",
                  r"QP 0x\w+", r"Linux \d\S+,"]


@dataclasses.dataclass
class Step:
    prompt: str
    command: str
    shown: str
    span: tuple  # of `shown` in the page


class Terminal:
    """A shell with rdmapkt on its PATH. `prefix` leads to its host and its user."""

    def __init__(self, prompt, prefix, programs=PROGRAM.parent):
        self.prompt, self._prefix, self._programs = prompt, prefix, programs

    def start(self, command):
        script = f"PATH={self._programs}:$PATH; exec 2>&1; exec {command}"
        return Running(["-c", script], program="/bin/sh", prefix=self._prefix)


def wait_for_text(job, text):
    try:
        wait_for(lambda: text in job.printed(), f"'{text}'", SECONDS)
    except TimeoutError:
        print(job.printed())
        raise


def items_of(output):
    """Each keeps the empty lines that follow it."""
    return ITEM.findall("".join(f"{line.rstrip()}\n" for line in output.splitlines()))


def most_like(item, others):
    """Its place. The first word, such as Verdict, counts most."""
    def likeness(other):
        return (item.split()[0] == other.split()[0],
                difflib.SequenceMatcher(None, item.split(), other.split()).ratio())

    return others.index(max(others, key=likeness))


def steps_of(text, start, end):
    return [Step(*step.groups(), step.span(3)) for block in BLOCK.finditer(text, start, end)
            for step in STEP.finditer(text, *block.span(1))]


class Walkthrough(contextlib.AbstractContextManager):
    """The steps of a page, or those from the text `start` to the text `end`. All must be run.

    `varying` has regular expressions for what differs between runs. In them, # is any number.
    """

    def __init__(self, page, varying=(), start="", end=None):
        self._path = ROOT / page
        self.text = self._path.read_text()
        self._varying = [pattern.replace("#", NUMBER) for pattern in (*varying, *ALWAYS_VARYING)]
        self._to_run = steps_of(self.text, self.text.index(start),
                                self.text.index(end) if end else len(self.text))
        self._done = []
        assert self._to_run, f"{page} has no steps"

    def __exit__(self, error, *_):
        if error:
            return
        assert not self._to_run, f"the test did not run '{self._to_run[0].command}'"
        if os.environ.get("RDMAPKT_REWRITE"):
            self._rewrite()
            return
        differences = [self._difference(step, printed) for step, printed in self._done
                       if not self._fits(step.shown, printed)]
        assert not differences, "\n".join(
            [*differences, "If the new output is right, run this test with RDMAPKT_REWRITE=1."])

    @contextlib.contextmanager
    def started(self, terminal):
        """The next step runs during the block. What it has printed by the end is compared."""
        step = self._to_run.pop(0)
        assert step.prompt == terminal.prompt, f"'{step.command}' is not for {terminal.prompt}"
        with terminal.start(step.command) as job:
            yield job
            self._done.append((step, job.printed()))

    def run(self, terminal, status=0):
        """Runs the next step to its end, and gives all that it printed."""
        with self.started(terminal) as job:
            outcome = job.finish(SECONDS)
        assert outcome.status == status, outcome.out
        return outcome.out

    def _masked(self, item):
        words = " ".join(item.split())
        for pattern in self._varying:
            words = re.sub(pattern, lambda _: f"<{pattern.replace(NUMBER, '#')}>", words)
        return words

    def _fits(self, shown, printed):
        pattern = "".join(r"(?:.*\n)*" if item == GAP else re.escape(f"{item}\n")
                          for item in map(self._masked, items_of(shown)))
        return re.fullmatch(pattern, "".join(f"{self._masked(item)}\n"
                                             for item in items_of(printed)))

    def _excerpt(self, shown, printed):
        """The fresh items in place of those that are shown."""
        fresh = items_of(printed)
        wanted = [self._masked(item) for item in items_of(shown)]
        if GAP not in wanted:
            return "".join(fresh).rstrip("\n") + "\n" if fresh else ""
        parts = []
        for item in wanted:
            if item == GAP or not fresh:
                parts.append(GAP_LINE)
                continue
            place = most_like(item, [self._masked(one) for one in fresh])
            parts += [GAP_LINE] * place + [fresh[place]]
            fresh = fresh[place + 1:]
        parts += [GAP_LINE] * len(fresh)
        text = re.sub(r"^\n*(\.\.\.\n)+", GAP_LINE, "".join(parts), flags=re.MULTILINE)
        return text.rstrip("\n") + "\n"

    def _difference(self, step, printed):
        old, new = ([self._masked(item) for item in items_of(output)]
                    for output in (step.shown, self._excerpt(step.shown, printed)))
        lines = difflib.unified_diff(old, new, "the page", "this run", lineterm="", n=0)
        return "\n".join([f"{step.prompt} {step.command}", printed, *lines, ""])

    def _rewrite(self):
        text = self.text
        for step, printed in sorted(self._done, key=lambda done: done[0].span, reverse=True):
            first, last = step.span
            text = text[:first] + self._excerpt(step.shown, printed) + text[last:]
        self._path.write_text(text)
