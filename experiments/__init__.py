"""The papers' tables, and the benchmark. Each runs as `python -m experiments.NAME`."""
