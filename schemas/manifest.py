"""The content of a run's `run.json`."""

from typing import Any, Literal

from pydantic import BaseModel

from viewseek.schemas.ring import JUDGE

FORMAT_VERSION = 1
Family = Literal["ring", "3d"]


class ItemDigest(BaseModel):
    record: str
    frames: str | None  # None while a frame is missing


class Invocation(BaseModel):
    """One use of the folder, with the settings that may change from one to the next."""

    started: str
    code_version: str
    data: str
    image_folders: list[str] = []  # besides the data file's own
    scenes: str | None = None
    boxes: str | None = None
    endpoint: str | None
    device: str | None
    concurrency: int
    limit: int | None


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    family: Family
    varied: dict[str, Any] = {}  # the settings that tell it from the other runs of its study
    identity: dict[str, Any]
    prompts: dict[str, str]
    settings_sent: dict[str, list[dict[str, Any]]] = {}
    models_returned: dict[str, list[str]] = {}
    invocations: list[Invocation] = []
    warnings: list[str] = []
    skipped: dict[str, str] = {}
    failed: dict[str, str] = {}
    set_aside: list[str] = []
    beyond_limit: int = 0
    selected: list[str] = []  # the items that the scores cover, once the run is complete
    data_digest: str = ""
    items: dict[str, ItemDigest] = {}

    @property
    def model_names(self) -> list[str]:
        """Of the models under test."""
        return list(dict.fromkeys(own["name"] for role, own in self.identity["models"].items() if role != JUDGE))
