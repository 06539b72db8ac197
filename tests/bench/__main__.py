"""Runs each comparison with its two sides interleaved, and prints the ratio of their medians."""
import argparse
import pathlib
import re
import statistics

from . import captures, cluster, diagnosis, engine, latency, monitor, search, transmit

MODULES = latency, transmit, engine, search, diagnosis, cluster, monitor, captures
COMPARISONS = [comparison for module in MODULES for comparison in module.COMPARISONS]


def machine():
    cpus = pathlib.Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpus)
    return f"{cpus.count('processor')} x {model[1] if model else 'unknown CPU'}"


def compare(comparison, rounds):
    pairs = [(comparison.ours(), comparison.baseline()) for _ in range(rounds)]
    ours, baseline = (statistics.median(side) for side in zip(*pairs))
    ratios = [a / b for a, b in pairs]
    ratio = ours / baseline
    reached = comparison.at_least <= ratio <= comparison.at_most
    print(f"{comparison.name:<34}{ours:>9.3f} {comparison.unit:<5}{baseline:>9.3f} "
          f"{comparison.baseline_name:<22}{ratio:>5.2f} ({min(ratios):.2f}-{max(ratios):.2f}) "
          f"{comparison.goal:>9} {'ok' if reached else 'MISSED'}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the comparisons to run")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    chosen = [comparison for comparison in COMPARISONS
              if re.search(args.only, f"{comparison.name} {comparison.baseline_name}")]
    if not chosen:
        parser.error(f"no comparison matches '{args.only}'")
    print(f"{machine()}; virtual ports only; medians of {args.rounds} interleaved rounds\n")
    print(f"{'':<34}{'rdmapkt':>9}{'':6}{'baseline':>9}{'':23}ratio (range){'goal':>14}")
    for comparison in chosen:
        compare(comparison, args.rounds)


main()
