"""The content of a run's `run.json`."""

from typing import Any

from pydantic import BaseModel

FORMAT_VERSION = 1


class ItemDigest(BaseModel):
    record: str
    frames: str | None  # None while a frame is missing


class Invocation(BaseModel):
    """One use of the folder, with the settings that may change from one to the next."""

    started: str
    code_version: str
    data: str
    endpoint: str | None
    device: str | None
    concurrency: int
    limit: int | None


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    identity: dict[str, Any]
    prompts: dict[str, str]
    settings_sent: dict[str, list[dict[str, Any]]] = {}
    models_returned: dict[str, list[str]] = {}
    invocations: list[Invocation] = []
    skipped: dict[str, str] = {}
    failed: dict[str, str] = {}
    set_aside: list[str] = []
    beyond_limit: int = 0
    selected: list[str] = []  # the items that the scores cover, once the run is complete
    data_digest: str = ""
    items: dict[str, ItemDigest] = {}
