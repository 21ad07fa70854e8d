"""The experiments of both papers. Run `python -m benchmarks.papers --help`."""
