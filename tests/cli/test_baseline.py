"""--baseline and --max-regression. Saved figures are edited, so that no test depends on speed."""
import copy
import json
import subprocess

import pytest

from support.program import PROGRAM, ROOT, Running, assert_refused, rdmapkt, stock_name

RELEASED = ROOT / "tests/cli/results"
LAT = "lat --loopback -n 100 --timeout 10s"
BW = "bw --loopback --op write -s 64 -n 100 -u 20"
LIMIT = "--max-regression 10%"
SLOW_NS, FAST_NS = 1e12, 1
SLOW_MPPS, FAST_MPPS = 1e-9, 1e6


@pytest.fixture(scope="module")
def measured():
    return {"lat": rdmapkt(LAT, "--json").json, "bw": rdmapkt(BW, "--json").json}


@pytest.fixture
def lat(measured):
    """A baseline that any run beats."""
    document = copy.deepcopy(measured["lat"])
    document["results"][0]["rtt_ns"].update(p50=SLOW_NS, p99=SLOW_NS)
    return document


@pytest.fixture
def bw(measured):
    document = copy.deepcopy(measured["bw"])
    document["results"][0]["received_mpps"] = SLOW_MPPS
    return document


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "before.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return f"--baseline {path}"
    return write


def figures(run):
    return {figure["figure"]: figure for figure in run.json["baseline"]["figures"]}


def judged(run):
    return [key for key, figure in figures(run).items() if figure["judged"]]


def differences(run):
    return {each["setting"]: (each["before"], each["now"])
            for each in run.json["baseline"]["differences"]}


def met(run):
    return {threshold["bytes"]: threshold["met"] for threshold in run.json["thresholds"]}


def with_sizes(document, *sizes):
    return {**document, "results": [{**document["results"][0], "bytes": size} for size in sizes]}


def test_the_same_command_has_the_same_settings_and_the_maximum_is_not_judged(lat, save):
    lat["results"][0]["rtt_ns"].update(p999=FAST_NS, max=FAST_NS)
    run = rdmapkt(LAT, "--json", save(lat), LIMIT)
    assert (run.status, met(run)) == (0, {64: True})
    assert judged(run) == ["rtt_p50", "rtt_p99"]
    now = run.result["rtt_ns"]["max"]
    assert figures(run)["rtt_max"] == {
        "bytes": 64, "figure": "rtt_max", "unit": "ns", "before": FAST_NS, "now": now,
        "change_percent": pytest.approx(100 * (now - FAST_NS)), "judged": False}
    assert not differences(run) and not run.json["baseline"]["unrecorded"]
    assert not [topic for topic in run.topics if topic.startswith("baseline")]


@pytest.mark.parametrize("percentile", ["p50", "p99"])
def test_a_slower_percentile_fails(lat, save, percentile):
    lat["results"][0]["rtt_ns"][percentile] = FAST_NS
    run = rdmapkt(LAT, save(lat), LIMIT)
    assert run.status == 1
    assert f"FAILED     --max-regression 10 %: round trip {percentile} is " in run.out
    assert [f"64 round trip {percentile} 1 ns" in " ".join(line.split())
            for line in run.out.splitlines() if line.endswith(", worse")].count(True) == 1


def test_without_a_limit_a_regression_is_only_shown(lat, save):
    lat["results"][0]["rtt_ns"]["p50"] = FAST_NS
    run = rdmapkt(LAT, "--json", save(lat))
    assert (run.status, met(run)) == (0, {})
    assert figures(run)["rtt_p50"]["change_percent"] > 0


@pytest.mark.parametrize("before, status", [(SLOW_MPPS, 0), (FAST_MPPS, 1)])
def test_a_lower_rate_fails_and_new_qps_are_no_difference(bw, save, before, status):
    bw["results"][0]["received_mpps"] = before
    run = rdmapkt(BW, "--json", save(bw), LIMIT)
    (threshold,) = run.json["thresholds"]
    assert (run.status, threshold["figure"]) == (status, "received_mpps")
    assert threshold["measured"] == pytest.approx(100 - 100 * run.result["received_mpps"] / before)
    assert not differences(run)


@pytest.mark.parametrize("value", [None, 0])
def test_a_figure_that_cannot_be_compared_does_not_pass(lat, save, value):
    lat["results"][0]["rtt_ns"]["p99"] = value
    run = rdmapkt(LAT, save(lat), LIMIT)
    assert run.status == 1 and "round trip p99 could not be compared" in run.out


def test_a_run_that_gets_no_answer_does_not_pass(bw, save):
    run = rdmapkt("bw --vdev net_null0 -s 64 -n 100 --json", save(bw), "--max-regression 100%")
    assert (run.status, met(run)) == (1, {64: False})


def test_raw_frames_that_nobody_counts_are_judged_as_sent(save):
    command = "bw --vdev net_null0 -n 100 --json"
    before = rdmapkt(command).json
    before["results"][0]["offered_mpps"] = SLOW_MPPS
    run = rdmapkt(command, save(before), LIMIT)
    assert (run.status, judged(run)) == (0, ["offered_mpps"])


def test_each_setting_that_differs_is_named(bw, save):
    bw["host"] = "elsewhere"
    run = rdmapkt(BW, "--json --op send -m 1024 --dscp 26 -q 2 --rate_limit 1 --window 32 -t 8",
                  "--no-dcqcn -n 50", save(bw))
    assert differences(run) == {
        "host": ("elsewhere", run.json["host"]), "settings.op": ("write", "send"),
        "setup.qp.pmtu_bytes": (4096, 1024), "setup.dscp": (0, 26), "settings.queues": (1, 2),
        "settings.rate_limit": (None, 1), "settings.rate_units": (None, "Gb/s"),
        "settings.window": (None, 32), "settings.depth": (128, 8), "settings.count": (100, 50),
        "settings.dcqcn": (True, False)}
    assert run.status == 0 and "baseline-differs" in run.topics


def test_every_recorded_setting_is_compared(lat, save):
    lat["settings"] = dict.fromkeys(lat["settings"], "other")
    run = rdmapkt(LAT, "--json", save(lat))
    assert set(differences(run)) == {f"settings.{key}" for key in run.json["settings"]}


@pytest.mark.parametrize("command, figure, value", [
    (LAT, "rtt_p50", 1753), (BW + " -s 64K", "received_gbps", 4.75210907)])
def test_a_result_of_the_first_release(command, figure, value):
    run = rdmapkt(command, "--json --baseline", RELEASED / f"{command.split()[0]}-0.1.json")
    assert (run.status, figures(run)[figure]["before"]) == (0, value)
    assert {"host", "version", "settings.count"} <= set(run.json["baseline"]["unrecorded"])
    assert "baseline-lacks-settings" in run.topics


def test_the_first_release_shows_whether_it_sent_raw_frames():
    run = rdmapkt(LAT, "--op write -u 20 --json --baseline", RELEASED / "lat-0.1.json")
    assert differences(run)["settings.op"] == ("raw", "write")


def test_a_sweep_is_matched_by_size(lat, save):
    run = rdmapkt(LAT, "-a -m 256 -n 5 --json", save(with_sizes(lat, 9000, 256, 64)), LIMIT)
    assert (run.status, met(run)) == (1, {64: True, 128: False, 256: True, 9000: False})
    assert run.json["baseline"]["sizes_only_before"] == [9000]
    assert run.json["baseline"]["sizes_only_now"] == [128]
    assert run.topics.count("baseline-sizes") == 2 and "baseline-few-samples" in run.topics


def test_one_size_may_be_compared_with_a_sweep(lat, save):
    run = rdmapkt(LAT, "--json", save(with_sizes(lat, 64, 128)), LIMIT)
    assert (run.status, met(run)) == (0, {64: True})


def test_the_time_of_a_nic_is_shown_only_if_both_runs_have_it(lat, save):
    lat["results"][0]["nic_rtt_ns"] = {"p50": FAST_NS, "p99": FAST_NS}
    run = rdmapkt(LAT, "--json", save(lat), LIMIT)
    assert run.status == 0 and "nic_rtt_p50" not in figures(run)


def test_a_load_is_compared_only_with_a_load(lat, save):
    loaded = rdmapkt(LAT, "-n 5 --load 0.01 --json", save(lat), LIMIT)
    (threshold,) = loaded.json["thresholds"]
    assert (loaded.status, threshold["figure"]) == (1, "loaded_rtt_p50")
    assert figures(loaded)["rtt_p50"]["now"] == loaded.result["idle"]["rtt_ns"]["p50"]
    before = loaded.json
    before["results"][0]["idle"]["rtt_ns"].update(p50=SLOW_NS, p99=SLOW_NS)
    before["results"][0]["rtt_ns"].update(p50=FAST_NS, p99=FAST_NS)
    idle = rdmapkt(LAT, "--json", save(before), LIMIT)
    assert (idle.status, differences(idle)["settings.load"]) == (0, (0.01, None))


def test_a_search_is_compared_only_with_a_search(bw, save):
    search = "bw --loopback --op write -s 64 -u 20 --search -D 0.1 --max-loss 100% --json"
    assert_refused(rdmapkt(search, save(bw)), "made without --search")
    bw["results"][0]["lossless_mpps"] = FAST_MPPS
    assert_refused(rdmapkt(BW, save(bw)), "Add --search")
    run = rdmapkt(search, save(bw), LIMIT)
    assert (run.status, judged(run)) == (1, ["lossless_mpps"])


def test_endless_runs_compare_the_worst_interval_with_the_median(bw, save):
    bw["results"] = [{**bw["results"][0], "received_mpps": rate * FAST_MPPS}
                     for rate in (9, 1, 2, 0)]
    bw["notes"] = [{"topic": "interrupted"}]
    with Running("bw --loopback --op write -s 64 -u 20 --run_infinitely -D 0.05 --json", save(bw),
                 LIMIT) as running:
        running.await_lines(5)
        run = running.interrupt()
    rates = [result["received_mpps"] for result in run.json["results"]]
    figure = figures(run)["received_mpps"]
    assert (run.status, figure["before"]) == (1, 2 * FAST_MPPS)
    assert figure["now"] in (min(rates[:-1]), min(rates[:-2]))
    assert len(run.json["thresholds"]) == 1


def test_the_result_of_a_server(veth, save):
    client = "bw -d v0 --client 192.0.2.2 -n 100 --wait 20 --json"
    with Running("bw -d v1 --server --json", inside=veth.far).await_text("Waiting") as server:
        rdmapkt(client, inside=veth.near)
        before = server.finish().json
    run = rdmapkt("bw --loopback -n 100 --json", save(before))
    assert differences(run)["settings.role"] == ("server", "client")
    assert figures(run)["received_mpps"]["before"] == before["results"][0]["received_mpps"]


def test_a_run_that_had_a_fault_is_used_with_a_warning(lat, save):
    lat.update(findings=[{"cause": "loss"}], notes=[{"topic": "interrupted"}])
    run = rdmapkt(LAT, "--json", save(lat))
    assert {"baseline-faulty", "baseline-interrupted"} <= set(run.topics)


def test_a_run_that_measured_nothing_is_refused(lat, save):
    failed = rdmapkt("lat --loopback --inject loss=100% --wait 0.05 --json")
    cause = failed.json["findings"][0]["cause"]
    assert_refused(rdmapkt(LAT, save(failed.json)), "no figures", f"failed with '{cause}'")
    lat["notes"] = [{"topic": "margin"}, {"topic": "interrupted"}]
    assert_refused(rdmapkt(LAT, save(lat)), "no figures", "stopped too early")


@pytest.mark.parametrize("content, phrase", [
    (b"", "is empty"),
    (b"Port       loopback (memif)\n{}", "begins with 'Port "),
    (b'{"schema": 1, "results": [', "cut short"),
    (b"{}\n{}", "More text follows"),
    (b"\x1f\x8b\x08\0", "compressed"),
    ([], "not a result of rdmapkt"),
    ({"schema": 2, "command": "lat"}, "Use a newer rdmapkt"),
    ({"schema": 1, "command": "serve"}, "a result of 'serve', and not of lat"),
    ({"schema": 1, "command": "lat"}, "no list of 'results'"),
    *(({"schema": 1, "command": "lat", "results": [result]}, f"'{key}' in results[0]")
      for result, key in (({"bytes": -1}, "bytes"), (7, "bytes"),
                          ({"bytes": 64, "rtt_ns": {"p50": "1753"}}, "rtt_ns.p50"),
                          ({"bytes": 64, "rtt_ns": "@{min=1273}"}, "rtt_ns.p50"))),
])
def test_a_wrong_file_is_refused_before_the_run(save, content, phrase):
    assert_refused(rdmapkt("lat --loopback -D 600", save(content)), "before.json", phrase)


def test_the_options_need_a_file():
    assert_refused(rdmapkt(LAT, LIMIT), "Add --baseline")
    assert_refused(rdmapkt(LAT, "--baseline absent.json"), "Cannot read absent.json")


@pytest.mark.parametrize("mode, phrase", [("w", "the shell emptied it"), ("a", "is the baseline")])
def test_the_output_must_not_go_to_the_baseline(lat, save, mode, phrase):
    option, path = save(lat).split()
    with open(path, mode) as out:
        run = subprocess.run([PROGRAM, *LAT.split(), "--json", option, path], stdout=out,
                             stderr=subprocess.PIPE, text=True, timeout=60)
    assert run.returncode == 2 and phrase in run.stderr


def test_no_other_file_replaces_the_baseline(lat, save, tmp_path):
    path = tmp_path / "before.json"
    assert_refused(rdmapkt(LAT, save(lat), "--plot", path), "--plot", "is the baseline")
    assert json.loads(path.read_text()) == lat


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_on_stdin(lat, encoding):
    text = json.dumps(lat, indent=2).replace("\n", "\r\n")
    run = subprocess.run([PROGRAM, *LAT.split(), *LIMIT.split(), "--baseline", "-"],
                         input=text.encode(encoding), capture_output=True, timeout=60)
    assert run.returncode == 0 and b"Baseline   stdin" in run.stdout


def test_text_from_the_file_stays_text(lat, save):
    text = "a\x1b[2J\x9b\n\tb"
    lat.update(host=text, started_at=text, findings=[{"cause": text}])
    run = rdmapkt(LAT, save(lat))
    assert run.out.count("a?[2J????b") == 3
    assert all(line.isprintable() for line in run.out.split("\n"))


def test_perftests_layout_has_the_comparison_on_stderr(lat, save):
    lat["results"][0]["rtt_ns"]["p50"] = FAST_NS
    run = rdmapkt("--loopback -n 100", save(lat), LIMIT, program=stock_name("raw_ethernet_lat"))
    assert run.status == 1
    assert "round trip p50" in run.err and "round trip p50" not in run.out
