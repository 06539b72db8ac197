"""The shipped flows, and what run says of them."""
from .program import ROOT

SHIPPED = sorted(path.stem for path in (ROOT / "flows").glob("*.yaml"))


def results(outcome, kind=None):
    """By name; or the names of those with one kind of result."""
    all_of_them = {flow["name"]: flow["result"] for flow in outcome.json["flows"]}
    return {name for name, result in all_of_them.items() if result == kind} if kind else all_of_them
