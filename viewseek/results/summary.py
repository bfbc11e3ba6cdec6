"""A run's metrics.json, as a function of its manifest and rows."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, get_args

import pyarrow as pa
import pyarrow.compute as pc

from viewseek.results.agent_figures import agent_figures
from viewseek.results.run import Run
from viewseek.schemas.chat import Status
from viewseek.schemas.manifest import Manifest
from viewseek.schemas.ring import JUDGE
from viewseek.schemas.tables import EpisodeRow

Scorer = Callable[[Sequence[EpisodeRow]], dict[str, Any]]
_TOKEN_KINDS = ("prompt", "completion", "cached", "reasoning")


def summarise(run: Run, score: Scorer) -> dict[str, Any]:
    manifest, scored, turns, selected = run.manifest, run.rows, run.turns, run.manifest.selected
    statuses = Counter(row["status"] for row in scored)
    turns = turns.drop_columns(["system_prompt", "prompt", "reply", "reasoning", "logprobs"])
    replies = turns.filter(pc.field("role") != JUDGE)
    return {
        "arm": manifest.identity["arm"],
        "model": " + ".join(manifest.model_names) or "none",
        "varied": manifest.varied,
        "complete": len(scored) == len(selected),
        **score(scored),
        "status_counts": {status: statuses[status] for status in get_args(Status)},
        "unfinished": len(selected) - len(scored),
        "skipped": len(manifest.skipped),
        "set_aside": len(manifest.set_aside),
        "beyond_limit": manifest.beyond_limit,
        "constrained": manifest.identity["constrain"],
        "rule_counts": dict(Counter(rule.partition(":")[0] for rule in replies["rule"].to_pylist()).most_common()),
        **(_reading_figures(manifest, turns) if manifest.family == "ring" else agent_figures(scored, turns)),
        "model_calls": replies.num_rows,
        "tokens": {kind: pc.sum(replies[f"{kind}_tokens"]).as_py() for kind in _TOKEN_KINDS},
        "cache": {
            "token_hit_rate": _hit_rate(replies["cached_tokens"], replies["prompt_tokens"]),
            "image_hit_rate": _hit_rate(replies["cached_images"], pc.list_value_length(replies["images"])),
        },
        "shared_calls": pc.sum(turns["is_shared"]).as_py() or 0,
        "cost_usd": pc.sum(turns["cost_usd"]).as_py(),
        "calls_without_cost": turns["cost_usd"].null_count,
        "calls_without_usage": replies["prompt_tokens"].null_count,
    }


def with_observed_settings(manifest: Manifest, turns: pa.Table) -> Manifest:
    """Add what was really sent, and the names that the models gave."""

    def by_role(column: str) -> dict[str, list[str]]:
        distinct = turns.group_by("role").aggregate([(column, "distinct")]).to_pydict()
        return dict(zip(distinct["role"], map(sorted, distinct[f"{column}_distinct"]), strict=True))

    sent = {role: [json.loads(text) for text in texts] for role, texts in by_role("settings_sent").items()}
    return manifest.model_copy(update={"settings_sent": sent, "models_returned": by_role("model_returned")})


def _reading_figures(manifest: Manifest, turns: pa.Table) -> dict[str, Any]:
    verdicts = turns.filter(pc.field("role") == JUDGE)
    replies = turns.num_rows - verdicts.num_rows
    judge = {
        "model": manifest.identity["models"].get(JUDGE, {}).get("name"),
        "calls": verdicts.num_rows,
        "choices_found": pc.count(verdicts["action"]).as_py(),
        "rate": verdicts.num_rows / replies if replies else None,
    }
    return {"reply_rule": manifest.identity["reply_rule"], "judge": judge}


def _hit_rate(hits: pa.ChunkedArray, totals: pa.ChunkedArray) -> float | None:
    """Over the calls that reported it."""
    total = pc.sum(totals.filter(pc.is_valid(hits))).as_py()
    return pc.sum(hits).as_py() / total if total else None
