"""Holding a run folder against other jobs, on storage that has no locks.

Each process that writes keeps a claim file fresh. A newcomer writes its own claim first and then looks at
the others, so of two that start together at least one sees the other.
"""

import contextlib
import json
import os
import random
import socket
import threading
import time
import uuid
from pathlib import Path
from typing import Any

import psutil

from viewseek.runs.store import Store
from viewseek.schemas.errors import InputError, RunStoppedError

_FOLDER = "lease"
_RENEW_S = 5.0
_EXPIRE_S = 30.0
_PATIENCE_S = 3.0  # for a killed job's processes to end, and for a tie to break


def _machine() -> str:
    """Equal only where process ids mean the same: containers may share a host name."""
    marks = [socket.gethostname()]
    with contextlib.suppress(OSError):
        marks += [
            Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
            str(Path("/proc/self/ns/pid").readlink()),
        ]
    return " ".join(marks)


def _is_running(claim: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(claim["pid"])
        return process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - claim["started"]) < 5
    except psutil.NoSuchProcess:
        return False


class Lease:
    def __init__(self, store: Store, job_id: str, expire_s: float = _EXPIRE_S) -> None:
        self._store, self._job_id, self._expire_s = store, job_id, expire_s
        self._name = f"{_FOLDER}/{uuid.uuid4().hex}.json"
        self._claim = {
            "job": job_id,
            "host": socket.gethostname(),
            "machine": _machine(),
            "pid": os.getpid(),
            "started": psutil.Process().create_time(),
        }
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_fresh, daemon=True)

    def acquire(self) -> None:
        """Take the folder, from a crashed job if need be. Processes of the same job share it."""
        deadline = time.monotonic() + _PATIENCE_S
        while True:
            self._write_claim()
            rival = self._live_rival()
            if rival is None:
                self._renewer.start()
                return
            self._store.delete(self._name)
            if time.monotonic() > deadline:
                raise InputError(
                    f"{self._store.location} is in use by another run (process {rival['pid']} on {rival['host']})"
                )
            time.sleep(random.uniform(0.05, 0.4))

    def confirm(self) -> None:
        """A holder that slept past its lease must not write beside its successor."""
        if self._store.read(self._name) is None:
            raise RunStoppedError(f"{self._store.location} was removed, or taken over by another run")

    def release(self) -> None:
        self._released.set()
        if self._renewer.is_alive():
            self._renewer.join()
        self._store.delete(self._name)

    def _write_claim(self) -> None:
        self._store.write(self._name, json.dumps(self._claim | {"renewed": time.time()}).encode())

    def _keep_fresh(self) -> None:
        while not self._released.wait(min(_RENEW_S, self._expire_s / 4)):
            with contextlib.suppress(OSError, RunStoppedError):  # the next write of rows reports these
                self.confirm()
                self._write_claim()

    def _live_rival(self) -> dict[str, Any] | None:
        watched_since = time.monotonic()
        claims = self._other_claims()
        for name, claim in claims.items():
            if claim["machine"] == self._claim["machine"]:
                if _is_running(claim):
                    return claim
            elif self._is_renewed(name, claim, watched_since + self._expire_s):
                return claim
        for name in claims:
            self._store.delete(name)
        return None

    def _other_claims(self) -> dict[str, dict[str, Any]]:
        names = [f"{_FOLDER}/{name}" for name in self._store.names(_FOLDER)]
        claims = {name: json.loads(data) for name in names if (data := self._store.read(name))}
        return {name: claim for name, claim in claims.items() if claim["job"] != self._job_id}

    def _is_renewed(self, name: str, claim: dict[str, Any], until: float) -> bool:
        """Watches the claim instead of trusting two machines' clocks to agree."""
        while data := self._store.read(name):
            if json.loads(data) != claim:
                return True
            if time.monotonic() > until:
                break
            self._write_claim()
            time.sleep(min(1.0, self._expire_s / 8))
        return False
