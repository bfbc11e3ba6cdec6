"""What the harness itself costs: viewseek beside a bare asyncio script, on a SATE-sized run, whole process."""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil
from workload import TURNS, write_workload

HERE = Path(__file__).parent
CONCURRENCY = "64"


def measure(command):
    """Return seconds, the peak of all its processes' memory in GB, and its output."""
    started, peak_bytes = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            output, _ = process.communicate(timeout=1)
            break
        with contextlib.suppress(psutil.Error):
            # Resident size counts shared libraries once for each process, so this overstates.
            tree = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in tree))
    assert process.returncode == 0, command
    return time.perf_counter() - started, peak_bytes / 1e9, output


def compare(annotations, url, out):
    bare_s, bare_gb, bare_accuracy = measure([HERE / "bare.py", annotations, url, CONCURRENCY])
    assert json.load(urllib.request.urlopen(f"{url}/calls")) == TURNS
    flags = ["--model", "m", "--base-url", url, "--concurrency", CONCURRENCY, "--out", out]
    ours_s, ours_gb, _ = measure(["-m", "viewseek", "eval", annotations, *flags])
    assert json.load(urllib.request.urlopen(f"{url}/calls")) == TURNS
    assert abs(json.loads((out / "metrics.json").read_text())["accuracy"] - float(bare_accuracy)) < 1e-9
    print(f"bare {bare_s:.1f} s, {bare_gb:.2f} GB; viewseek {ours_s:.1f} s, {ours_gb:.2f} GB; {ours_s / bare_s:.2f}x")
    return ours_s / bare_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="where to keep the generated frames (0.5 GB) between runs")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen([sys.executable, HERE / "endpoint.py"], stdout=subprocess.PIPE, text=True) as endpoint,
    ):
        try:
            annotations = write_workload(options.data or Path(scratch, "data"))
            url = endpoint.stdout.readline().strip()
            ratios = [compare(annotations, url, Path(scratch, f"run-{repeat}")) for repeat in range(options.repeats)]
        finally:
            endpoint.terminate()
    help_s = statistics.median(measure(["-m", "viewseek", "--help"])[0] for _ in range(5))
    print(f"median: {statistics.median(ratios):.2f}x the bare script (target 2); --help {help_s:.2f} s (target 1)")


if __name__ == "__main__":
    main()
