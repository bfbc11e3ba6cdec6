"""A Ray cluster that outlives the jobs that join it."""

import contextlib
import secrets
import shutil
import socket
import tempfile
from pathlib import Path

import psutil

from tests.support.commands import Command, wait_until


class LocalCluster:
    def __enter__(self):
        self._scratch = Path(tempfile.mkdtemp(prefix="cluster-", dir="/tmp"))
        (self._scratch / "ray_bootstrap_config.yaml").write_text("{}")  # keeps Ray from asking for cloud metadata
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            port = reserved.getsockname()[1]
        quiet = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        self.environment = quiet | {"RAY_ADDRESS": f"127.0.0.1:{port}"}
        # With usage statistics off, `ray start` still reports that they are; this sends that report nowhere.
        nowhere = {"RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{port}", "HOME": str(self._scratch)}
        self._head = Command(
            *("start", "--head", "--block", "--port", port, "--include-dashboard", "false", "--num-cpus", 4),
            *("--temp-dir", self._scratch, "--object-store-memory", 200 << 20),
            program=("-m", "ray.scripts.scripts"),
            env=quiet | nowhere,
        )
        try:
            wait_until(lambda: "Ray runtime started" in self._head.output())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._head.kill_tree()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def replicas(self):
        found = []
        for process in self._head.processes():
            with contextlib.suppress(psutil.Error):
                found += [process] if "ServeReplica" in " ".join(process.cmdline()) else []
        return found
