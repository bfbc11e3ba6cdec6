"""Writing, opening and searching the report of 10,000 episodes."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from run import endpoint, measure, run_viewseek

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.ring_data import record, write_benchmark

EPISODES = 10_000


def seconds_for(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


with tempfile.TemporaryDirectory() as folder, endpoint() as url, sync_playwright() as playwright:
    records = [record(index, [f"turns={1 + index % 4}"], scene=index % 1000) for index in range(EPISODES)]
    run_viewseek(write_benchmark(Path(folder, "data"), records), url, run := Path(folder, "run"))
    write_s, *_ = measure([sys.executable, "-m", "viewseek", "report", run])
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    open_s = seconds_for(lambda: (page.goto((run / "report.html").as_uri()), page.wait_for_selector("#detail .ring")))
    search_s = seconds_for(
        lambda: (page.fill("[name=text]", "question 9876"), page.wait_for_selector("#detail h3:has-text('9876')"))
    )
    megabytes = (run / "report.html").stat().st_size / 1e6
    print(f"{megabytes:.1f} MB, written in {write_s:.1f} s; opens in {open_s:.2f} s; a search takes {search_s:.2f} s")
