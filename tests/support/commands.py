"""Running viewseek as a user does, and reading what it leaves."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import pyarrow.parquet as pq

ROOT = Path(__file__).parents[2]
SMALL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


class Command:
    """Marks its environment, so that every process that it starts can be found."""

    def __init__(self, *arguments, program=("-m", "viewseek"), env=None, cwd=None, prefix=()):
        self._mark = uuid.uuid4().hex
        self._files = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self.process = subprocess.Popen(
            [*map(str, prefix), sys.executable, *map(str, program), *map(str, arguments)],
            env=os.environ | {"VIEWSEEK_TEST_MARK": self._mark, "SPT_NOENV": "1"} | (env or {}),
            cwd=cwd,
            stdout=self._files[0],
            stderr=self._files[1],
            start_new_session=True,
        )

    @property
    def stdout(self):
        return os.pread(self._files[0].fileno(), 1 << 24, 0).decode()

    @property
    def stderr(self):
        return os.pread(self._files[1].fileno(), 1 << 24, 0).decode()

    def output(self):
        return self.stdout + self.stderr

    def finish(self, expected_exit=0):
        try:
            self.process.wait(timeout=360)
        except BaseException:
            self.kill_tree()
            raise
        assert self.process.returncode == expected_exit, self.output()[-4000:]
        assert "Traceback" not in self.stderr
        return self

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("VIEWSEEK_TEST_MARK") == self._mark:
                    found.append(process)
        return found

    def kill_tree(self):
        scratch_folders = set()
        while processes := self.processes():
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    scratch_folders.add(process.environ().get("VIEWSEEK_PRIVATE_RAY"))
                    process.kill()
        self.process.wait()
        for folder in scratch_folders - {None}:
            shutil.rmtree(folder, ignore_errors=True)


def viewseek(*arguments, expected_exit=0, **options):
    return Command(*arguments, **options).finish(expected_exit)


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while (asked := time.monotonic()) and not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(max(0.02, 4 * (time.monotonic() - asked)))  # a costly condition must not starve what it waits for


def rows(run, table):
    order = [("item_id", "ascending")] + ([("call", "ascending")] if table == "turns" else [])
    return pq.read_table(run / table).sort_by(order).to_pylist()


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


def manifest(run):
    return json.loads((run / "run.json").read_text())
