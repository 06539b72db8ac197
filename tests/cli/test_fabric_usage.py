"""What `rdmapkt fabric` refuses before it meets or probes anybody."""
import pytest

from support.program import ROOT, assert_refused, rdmapkt

EXAMPLE = ROOT / "docs/fabric-example.json"


@pytest.mark.parametrize("line, phrases", [
    ("", ["srun", "--hosts"]),
    ("192.0.2.2", ["192.0.2.2", "--hosts"]),
    ("--hosts rack.txt --rank 0 --ranks 2", ["--rank", "--hosts"]),
    ("--hosts rack.txt --all-pairs", ["--all-pairs", "--hosts"]),
    ("--hosts /nonexistent", ["/nonexistent", "cannot be read"]),
    ("--from saved.json --dscp 26", ["--from", "--html"]),
    ("--wait 200ms", ["at least 1 s"]),
    ("--wait 2h", ["at most 3600 s"]),
    ("-d mlx5_0,,mlx5_1", ["mlx5_0,mlx5_1"]),
    ("--tclass 106 --dscp 3", ["--tclass", "--dscp"]),
    ("--rank 0 --ranks 1 --html /nonexistent/report.html", ["/nonexistent", "--html"]),
    ("--rank 0 --ranks 1 --html /", ["Is a directory"]),
    ("--rank 0 --ranks 1 --names /nonexistent", ["/nonexistent"]),
])
def test_bad_usage(line, phrases):
    assert_refused(rdmapkt("fabric", line), *phrases)


def test_the_page_does_not_replace_the_saved_result(tmp_path):
    saved = tmp_path / "result.json"
    saved.write_bytes(EXAMPLE.read_bytes())
    assert_refused(rdmapkt("fabric --from", saved, "--html", saved), "overwrite")
    assert saved.read_bytes() == EXAMPLE.read_bytes()


def test_the_result_in_the_docs_opens():
    outcome = rdmapkt("fabric --from", EXAMPLE, "--json")
    assert outcome.status == 1
    assert sorted(outcome.causes) == ["mtu/path-mtu", "wire/bad-path"]
