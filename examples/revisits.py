"""A metric: how often a walk comes back to a view that it has seen.

viewseek eval --plugin examples/revisits.py --arm active
"""

import viewseek


@viewseek.metric("revisits")
def revisits(episode: dict, turns: list[dict]) -> float | None:
    if not episode["moves"]:
        return None  # left out of the mean
    return len(episode["views"]) - len(set(episode["views"]))
