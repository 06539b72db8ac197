"""support/walkthrough.py notices each way in which a page can be out of date."""
import pytest

from support.walkthrough import Terminal, Walkthrough

OUTPUT = """Port       v0
Paths      FAIL  We lost 7 of 90 probes in 3.5 ms.

Note       This is left out.
Verdict    wire/bad-path: The fault lies between spine2
           and leaf1.
"""
SHOWN = """...
Paths      FAIL  We lost 12 of 100 probes in 800 us.
...
Verdict    wire/bad-path: The fault lies between spine2 and leaf1.
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs the first step of a page that shows `shown`, and gives what it shows afterwards."""
    monkeypatch.delenv("RDMAPKT_REWRITE", raising=False)
    page, output = tmp_path / "page.md", tmp_path / "output"
    before, after = f"Text.\n\n```console\nnode$ cat {output}\n", "```\n\nMore text.\n"

    def run(shown, printed=OUTPUT, prompt="node$", status=0):
        output.write_text(printed)
        page.write_text(before + shown + after)
        with Walkthrough(page, ["lost # of #"]) as walkthrough:
            walkthrough.run(Terminal(prompt, []), status)
        return page.read_text().removeprefix(before).removesuffix(after)

    return run


def test_only_what_varies_may_differ(check):
    assert check(SHOWN) == SHOWN


@pytest.mark.parametrize("old, new", [
    ("spine2", "spine3"), ("bad-path", "loss"), ("FAIL", "ok"), ("We lost", "They lost"),
    ("leaf1.\n", "leaf1. More.\n"), ("leaf1.\n", "leaf1.\nAlso       Another.\n"),
    ("Paths ", "    Paths ")])
def test_other_output_fails(check, old, new):
    with pytest.raises(AssertionError, match="RDMAPKT_REWRITE"):
        check(SHOWN, OUTPUT.replace(old, new))


def test_another_status_or_host_or_a_step_that_is_not_run_fails(check):
    with pytest.raises(AssertionError):
        check(SHOWN, status=1)
    with pytest.raises(AssertionError, match="is not for node#"):
        check(SHOWN, prompt="node#")
    with pytest.raises(AssertionError, match="did not run 'true'"):
        check(SHOWN + "node$ true\n")


def test_a_rewrite_keeps_the_choice_of_items(check, monkeypatch):
    monkeypatch.setenv("RDMAPKT_REWRITE", "1")
    assert check("") == OUTPUT
    assert check(SHOWN.replace("spine2 and leaf1", "two others") + "...\n") == (
        "...\nPaths      FAIL  We lost 7 of 90 probes in 3.5 ms.\n...\n"
        "Verdict    wire/bad-path: The fault lies between spine2\n           and leaf1.\n...\n")
