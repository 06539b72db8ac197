import dataclasses
import json
import math
import os
from typing import Callable

from support import process
from support.program import PROGRAM

# The measured loop runs on NEAR, and a far end, if there is one, on FAR.
FAR, NEAR = sorted(os.sched_getaffinity(0))[-2:]


@dataclasses.dataclass
class Comparison:
    name: str
    unit: str
    ours: Callable
    baseline_name: str
    baseline: Callable
    at_least: float = 0
    at_most: float = math.inf

    @property
    def goal(self):
        if self.at_least and self.at_most < math.inf:
            return f"{self.at_least}-{self.at_most}"
        return f">= {self.at_least}" if self.at_least else f"<= {self.at_most}"


def result_of(*args, inside=None):
    document = json.loads(process.check(inside.enter if inside else [], PROGRAM, *args, "--json"))
    return document["results"][0]
