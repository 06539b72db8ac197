"""The page of fabric --html, as Chromium shows it."""
import json
import os
import re
import shutil

import pytest

from support import fabric_results as results
from support.browser import Browser
from support.program import ROOT, rdmapkt

HOSTILE = ("</script></title></style><img src=x onerror=alert(1)>'\" onload='alert(2)' "
           "&amp;%s%n<!--")

# The texts of each drawing that touch one another, or that reach beyond its edge.
MISPLACED_LABELS = """[...document.querySelectorAll('svg')].flatMap(svg => {
    const edge = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll('text')].map(e => [e, e.getBoundingClientRect()]);
    const touch = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
                            Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
    return labels.filter(([e, a]) => a.left < edge.left || a.right > edge.right ||
                                     a.top < edge.top || a.bottom > edge.bottom ||
                                     labels.some(([other, b]) => other != e && touch(a, b)))
                 .map(([e]) => e.textContent);
})"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("network namespaces need root; ./dev test provides it")
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed; ./dev test installs it on Debian")
    with Browser(tmp_path_factory.mktemp("chromium")) as started:
        yield started


def render(document, directory, name="report.html"):
    saved = directory / "result.json"
    saved.write_text(json.dumps(document))
    return rdmapkt("fabric --from", saved, "--html", directory / name)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of a document, which must load nothing and must fit a laptop."""
    def opened(document):
        page = tmp_path / "report.html"
        status = {"ok": 0, "undetermined": 3}.get(document["verdict"]["layer"], 1)
        assert render(document, tmp_path).status == status
        browser.open(page)
        assert browser.requests == [page.as_uri()]
        assert browser.complaints == []
        assert browser.evaluate(MISPLACED_LABELS) == []
        assert not any(browser.each("html, section", "e.scrollWidth > e.clientWidth"))
        assert all(browser.each("a", "!!document.querySelector(e.getAttribute('href'))"))
        return page

    return opened


def rows(browser, selector):
    return browser.each(f"{selector} tbody tr", "[...e.cells].map(cell => cell.textContent)")


def cells(browser, matrix):
    """The colour of each cell, by its tooltip."""
    return dict(browser.each(f"#{matrix} path:has(title)",
                             "[e.textContent, getComputedStyle(e).fill]"))


def legend(browser, matrix):
    return dict(browser.each(f"#{matrix} .legend span",
                             "[e.textContent, getComputedStyle(e.firstChild).backgroundColor]"))


def bad_links(browser):
    return sorted(text.split(" between ")[1] for text in browser.texts(".link.bad"))


def bad_boxes(browser):
    return sorted(browser.texts(".box.bad .name"))


def test_a_faulty_fabric_shows_each_finding_and_its_place(browser, show):
    document = results.faulty(8)
    show(document)
    findings = document["findings"]
    assert browser.texts("#verdict.faulty h2") == ["The check found 3 faults"]
    assert browser.texts("article .summary") == [found["summary"] for found in findings]
    assert browser.texts("article .next span") == [found["next_step"] for found in findings]
    assert browser.texts("#finding-1 li") == findings[0]["evidence"]
    link = findings[0]["link"]
    assert f"leaf1 ({link['from']}) → spine1 ({link['to']})" in browser.texts("#finding-1 dd")
    assert bad_links(browser) == ["gpu002 mlx5_0 and leaf0", "leaf1 and spine1"]
    assert browser.each(".link.bad", "getComputedStyle(e).stroke") == ["rgb(179, 21, 27)"] * 2
    assert len(browser.texts(".arrow")) == 3
    assert bad_boxes(browser) == ["gpu002 mlx5_0"]
    assert rows(browser, "#missing") == [["3", "8", "spare7", "It never joined."]]
    assert rows(browser, "#differences") == [
        ["Firmware", "0", "28.39.1002 on 6 NICs", "28.36.1010", "gpu003 mlx5_0, gpu005 mlx5_0"]]
    assert [row[1] for row in rows(browser, "#nics > table")] == ["gpu002 mlx5_0"]
    assert len(rows(browser, "#all-nics:not([open])")) == 8


def test_the_saved_result_of_the_lab_has_its_two_cables_marked(browser, show):
    show(json.loads((ROOT / "docs/fabric-example.json").read_text()))
    assert browser.texts("#verdict.faulty h2") == ["The check found 2 faults"]
    assert bad_links(browser) == ["host13 v0 and leaf3", "leaf2 and spine1"]


def test_each_cell_has_the_colour_that_the_legend_gives(browser, show):
    document = results.healthy(8)
    losses = {0: "none", 9: "under 0.1%", 10: "from 0.1%", 100: "from 1%", 1000: "from 10%",
              9999: "from 10%", 10000: "all"}
    times = [10000] * 6 + [900000]
    document["matrix"]["cells"] = [
        {"from": 0, "to": to, "flows": 1, "sent": 10000, "lost": lost, "rtt_ns": time}
        for to, (lost, time) in enumerate(zip(losses, times), 1)]
    show(document)
    colours = legend(browser, "loss")
    assert len(set(colours.values())) == len(colours) == 7
    shown = cells(browser, "loss")
    assert list(shown.values()) == [colours[name] for name in losses.values()]
    assert "gpu000 mlx5_0 → gpu006 mlx5_0: 9,999 of 10,000 lost (>99%)" in shown
    *usual, slow = cells(browser, "latency").values()
    assert set(usual) == {legend(browser, "latency")["from 10 us"]}
    assert slow == legend(browser, "latency")["from 28.6 us"]
    assert browser.texts("#verdict.ok h2") == ["The check found no fault"]
    assert browser.texts(".bad, .badge, .mark, #missing, #unplaced") == []


def test_names_stay_text_and_the_policy_stops_what_is_added(browser, show):
    tags = "e.tagName + e.getAttributeNames()"
    show(results.faulty(8))
    harmless = set(browser.each("*", tags))
    show(results.renamed(results.faulty(8), lambda text: HOSTILE + text))
    assert set(browser.each("*", tags)) == harmless
    assert not any(browser.each("*", "[...e.attributes].some(a => a.value.includes('alert'))"))
    assert browser.texts("script, img") == []
    assert rows(browser, "#missing")[0][2] == HOSTILE + "spare7"
    assert browser.texts(".box.bad > title") == [HOSTILE + "gpu002 mlx5_0"]
    assert browser.evaluate("""new Promise(done => {
        const script = document.createElement('script');
        script.textContent = 'window.hasRun = true';
        document.addEventListener('securitypolicyviolation', () => done(!window.hasRun));
        document.body.append(script);
        if (window.hasRun) done(false);
    })""")


def test_a_page_that_cannot_be_written_leaves_the_earlier_one(tmp_path):
    page = tmp_path / "report.html"
    render(results.healthy(8), tmp_path)
    earlier = page.read_text()
    (tmp_path / "result.json").write_text(json.dumps(results.faulty(8)))
    small_files = ["sh", "-c", 'trap "" XFSZ; ulimit -f 16; exec "$@"', "sh"]
    outcome = rdmapkt("fabric --from", tmp_path / "result.json", "--html", page, prefix=small_files)
    assert outcome.status == 2
    assert str(page) in outcome.err
    assert page.read_text() == earlier
    assert sorted(os.listdir(tmp_path)) == ["report.html", "result.json"]


@pytest.mark.soak
@pytest.mark.parametrize("nics, most_bytes", [(64, 400e3), (1024, 1.5e6), (16384, 5e6)])
def test_a_large_fabric_is_folded_around_its_faults(browser, show, nics, most_bytes):
    document = results.faulty(nics)
    page = show(document)
    nic = document["nics"][2]["label"]
    assert page.stat().st_size < most_bytes
    assert bad_links(browser) == [f"{nic} and leaf0", "leaf1 and spine1"]
    assert bad_boxes(browser) == ["core2-3"] * (nics > 64) + [nic]
    assert len(browser.texts(".box")) < 80
    in_boxes = [re.fullmatch(r"([\d,]+) NICs", name) for name in browser.texts(".nic .name")]
    assert sum(int(match[1].replace(",", "")) for match in in_boxes) == nics - 1
    assert len(browser.texts("#loss .blamed")) == 2
    counts = [re.search(r": ([\d,]+) of ([\d,]+)", tip.replace(",", ""))
              for tip in cells(browser, "loss")]
    assert sum(int(match[1]) for match in counts) == document["coverage"]["lost"]
    assert sum(int(match[2]) for match in counts) == document["coverage"]["probes"]
    assert len(re.findall(rb"/Type /Page\b", browser.pdf())) <= 6


@pytest.mark.soak
@pytest.mark.parametrize("nics", [8, 64, 1024])
@pytest.mark.parametrize("name", ["training-cluster-east-{}.dc.example.com", "計算" * 20 + "{}"],
                         ids=["domain", "wide"])
def test_long_names_fit_and_can_be_told_apart(browser, show, nics, name):
    show(results.renamed(results.faulty(nics, ipv6=True), name.format))
    labels = browser.each("#loss text[transform]", "e.firstChild.data")
    assert len(set(labels)) == len(labels) == min(nics, 64)


@pytest.mark.soak
def test_hundreds_of_bad_links_are_all_listed(browser, show):
    result = results.Result(**results.SHAPES[1024])
    for ends in list(result.links)[::23]:
        result.break_link(*ends, 0.1)
    show(result.document())
    numbers = [int(row[0]) for row in rows(browser, "#topology")]
    assert numbers == list(range(1, len(result.findings) + 1))
    assert len(browser.texts(".box")) < 150


@pytest.mark.soak
def test_a_link_whose_far_end_is_unknown_is_marked(browser, show):
    document = results.faulty(8)
    (link,) = [link for link in document["links"] if link["finding"] == 0]
    link.update({"to": None, "to_router": None, "unseen": True})
    document["findings"][0]["link"]["to"] = None
    show(document)
    assert "leaf1 and unknown" in bad_links(browser)
    assert f"leaf1 ({link['from']}) → an unknown end" in browser.texts("#finding-1 dd")


@pytest.mark.soak
def test_a_fault_without_a_place_is_named_below_the_topology(browser, show):
    document = results.faulty(8)
    del document["findings"][0]["link"]
    for link in document["links"]:
        if link["finding"] == 0:
            link["finding"] = None
    show(document)
    assert browser.texts("#unplaced .badge") == ["1"]
    assert bad_links(browser) == ["gpu002 mlx5_0 and leaf0"]


@pytest.mark.soak
def test_from_one_host_only_senders_have_rows_and_a_cable_has_no_direction(browser, show):
    document = results.from_one_host(results.faulty(64))
    document["findings"][1]["direction"] = "unknown"
    show(document)
    assert len(browser.texts(".arrow")) == 1
    assert browser.each("#loss text[text-anchor]", "e.firstChild.data") == ["gpu000 mlx5_0"]
    assert len(browser.texts("#loss text[transform]")) == 64
    assert "the settings of the others are unknown" in browser.texts("#differences")[0]


@pytest.mark.soak
def test_an_empty_result_does_not_look_healthy(browser, show):
    document = results.healthy(8)
    document["verdict"].update(layer="undetermined", summary="No NIC was probed.")
    document["coverage"].update(interrupted=True, probes=0, writes={"tried": 0, "worked": 0})
    document.update(nics=[], routers=[], links=[])
    document["matrix"].update(rows=[], cells=[])
    show(document)
    assert browser.texts("#verdict.undetermined h2") == ["The result is undetermined"]
    assert "stopped early" in browser.texts("#verdict")[0]
    assert browser.texts("svg") == []
