"""What the command-line tests, the lab tests and the benchmarks share."""
