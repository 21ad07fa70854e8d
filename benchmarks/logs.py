"""Times writing, reading and replaying a simulated ec100 log, each in a process of its own.

python -m benchmarks.logs [--rows 10000000] [--formats .csv] [--stacks 1] [--no-replay]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pemwatch.infra.services_kafka import Kafka
from pemwatch.models.profile import Profile
from pemwatch.models.recording import Recording
from pemwatch.replay.logs import read_logs, write_log
from pemwatch.replay.simulator import simulate

PROFILE = Profile.read("ec100")
TURN_ROWS = 2000  # of all stacks together


def recordings(rows: int, stacks: int) -> Iterator[Recording]:
    """The stacks take turns, and repeat one simulated stretch."""
    samples = max(TURN_ROWS // stacks, 1)
    stretch = simulate(stacks=stacks, samples=samples, state="normal")
    for turn in range(rows // (stacks * samples)):
        yield from (replace(one, times=one.times + turn * samples * 1000) for one in stretch)


def write(path: str, rows: int, stacks: int) -> None:
    write_log(path, recordings(rows, stacks), PROFILE)


def read(path: str, rows: int) -> None:
    assert sum(map(len, read_logs(path, PROFILE))) == rows


def measure(title: str, rows: int, *arguments: object) -> None:
    began_s = time.monotonic()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{title} failed"
    cpu_us, rate = (usage.ru_utime + usage.ru_stime) / rows * 1e6, rows / (time.monotonic() - began_s)
    print(f"| {title} | {cpu_us:.1f} | {rate:,.0f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="a multiple of 10,000")
    parser.add_argument("--stacks", type=int, default=1, choices=[1, 10, 200, 2000])
    parser.add_argument("--formats", nargs="+", default=[".csv", ".csv.gz", ".parquet", ".jsonl"])
    parser.add_argument("--no-replay", action="store_true")
    given = parser.parse_args()
    rows, call = given.rows, "from benchmarks.logs import *; "
    print("| job | CPU µs a row | rows a second | peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, f"log{suffix}")) for suffix in given.formats]
        for suffix, path in zip(given.formats, paths, strict=True):
            measure(f"write {suffix}", rows, "-c", f"{call}write({path!r}, {rows}, {given.stacks})")
            measure(f"read {suffix}", rows, "-c", f"{call}read({path!r}, {rows})")
        if not given.no_replay:
            with Kafka(Path(folder)) as kafka:
                replay = [
                    "-m",
                    "pemwatch.cli",
                    "replay",
                    paths[0],
                    "--speed",
                    "max",
                    "--broker",
                    kafka.address,
                ]
                measure(f"replay {given.formats[0]}", rows, *replay)


if __name__ == "__main__":
    main()
