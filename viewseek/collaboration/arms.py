"""The arms that can be run on 3D queries. Each switches off or replaces one step of the same loop."""

from dataclasses import dataclass
from typing import Literal

from viewseek.schemas.errors import InputError

DEFAULT_ARM = "collaborate"


@dataclass(frozen=True)
class Method:
    shows_table: bool = True
    has_feedback: bool = True  # without it there is one round, and no filtering
    images: Literal["both", "real", "rendered"] = "both"
    viewpoints: Literal["planned", "random", "co-visible"] = "planned"


METHODS = {
    DEFAULT_ARM: Method(),
    "no-map": Method(shows_table=False),
    "no-feedback": Method(has_feedback=False),
    "no-rendered": Method(images="real"),
    "no-real": Method(images="rendered"),
    "random-views": Method(viewpoints="random"),
    "co-visible": Method(viewpoints="co-visible"),
}


def find_method(arm: str) -> Method:
    if arm not in METHODS:
        raise InputError(f"3D queries have no arm '{arm}' (choose from {', '.join(METHODS)})")
    return METHODS[arm]
