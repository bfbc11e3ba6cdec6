"""A job's results for the terminal, in the layout of the paper's table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from viewseek.replies.reader import REASONING_ONLY
from viewseek.results.agent_figures import agent_notes
from viewseek.ring.metrics import TASK_ABBREVIATIONS, in_table_order
from viewseek.schemas.manifest import Manifest
from viewseek.schemas.ring import JUDGE
from viewseek.scoring.result import score_table

_IDS_SHOWN = 12


@dataclass(frozen=True)
class RunResult:
    location: str
    manifest: Manifest
    metrics: dict[str, Any]

    @property
    def arm_label(self) -> str:
        varied = [f"{name}={value}" for name, value in self.manifest.varied.items()]
        return " ".join([self.metrics["arm"], *varied]) + ("" if self.metrics["complete"] else " (incomplete)")


def format_results(results: Sequence[RunResult]) -> str:
    ring = [result for result in results if result.manifest.family == "ring"]
    blocks = [_ring_table(ring)] if ring else []
    for result in results:
        lines = [f"{result.arm_label}: {result.location}"]
        if scores := result.metrics.get("scores"):
            lines += [f"{result.metrics['model']} on {scores['benchmark']}, protocol {scores['protocol']}", ""]
            lines += [*score_table(scores).splitlines(), "", *scores["notes"]]
        blocks.append("\n".join([lines[0], *(f"  {line}".rstrip() for line in [*lines[1:], *notes(result)])]))
    return "\n\n".join(blocks)


def _ring_table(results: Sequence[RunResult]) -> str:
    tasks = in_table_order([task for result in results for task in result.metrics["per_task"]])
    headers = ["Model", "Arm", "n", *(TASK_ABBREVIATIONS.get(task, task) for task in tasks)]
    headers += ["Acc", "Steps", "Reward", "Active"]
    return tabulate(
        [_row(result, tasks) for result in results],
        headers,
        disable_numparse=True,
        colalign=["left", "left", *["right"] * (len(headers) - 2)],
    )


def _row(result: RunResult, tasks: Sequence[str]) -> list[str]:
    metrics = result.metrics
    steps = metrics.get("avg_steps")
    return [
        metrics["model"].rpartition("/")[2],
        result.arm_label,
        str(metrics["total_samples"]),
        *(_percent(metrics["per_task"].get(task, {}).get("accuracy")) for task in tasks),
        _percent(metrics["accuracy"]),
        "-" if steps is None else f"{steps:.2f}",
        _percent(metrics.get("avg_reward")),
        _percent(metrics.get("active_rate")),
    ]


def _percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def notes(result: RunResult) -> Iterator[str]:
    metrics, manifest = result.metrics, result.manifest
    if counts := [f"{n} {status.replace('_', ' ')}" for status, n in metrics["status_counts"].items() if n]:
        yield ", ".join(counts)
    if metrics["unfinished"]:
        yield f"INCOMPLETE: {metrics['unfinished']} episode(s) are not finished and not in these scores"
    if manifest.skipped:
        yield f"left out: {len(manifest.skipped)} skipped for faulty data ({_ids(list(manifest.skipped))})"
    if manifest.set_aside:
        yield f"left out: {len(manifest.set_aside)} set aside after failed calls ({_ids(manifest.set_aside)})"
    if manifest.beyond_limit:
        yield f"left out: {manifest.beyond_limit} beyond --limit"
    if metrics["no_longer_in_data"]:
        yield f"left out: {metrics['no_longer_in_data']} stored episode(s) whose items are no longer in the data"
    yield from _reading_notes(metrics) if manifest.family == "ring" else agent_notes(metrics, manifest.identity)
    yield from _model_notes(manifest)
    tokens = {kind: "unknown" if n is None else f"{n:,}" for kind, n in metrics["tokens"].items()}
    unreported = metrics["calls_without_usage"]
    yield (
        f"{metrics['model_calls']:,} calls; tokens: {tokens['prompt']} in, "
        f"{tokens['completion']} out" + (f"; {unreported:,} calls reported none" if unreported else "")
    )
    rates = {kind: "unknown" if rate is None else f"{rate:.1%}" for kind, rate in metrics["cache"].items()}
    yield f"cache hits: prompt tokens {rates['token_hit_rate']}, images {rates['image_hit_rate']}"


def _reading_notes(metrics: dict[str, Any]) -> Iterator[str]:
    judge, unread = metrics["judge"], metrics["status_counts"]["no_choice"]
    if metrics["constrained"]:
        yield "replies were constrained to the offered letters, unlike the paper's"
    if metrics["reply_rule"] == "upstream":
        yield "read by upstream's rule, which takes the first lone letter, even the article 'a'"
    if judge["model"]:
        yield f"judge {judge['model']} read {judge['calls']} replies and found a choice in {judge['choices_found']}"
    elif unread:
        yield f"no judge is set: {unread} unparsed replies count as wrong (see --judge)"
    if count := metrics["rule_counts"].get(REASONING_ONLY):
        yield f"{count} replies held only reasoning; the server's reasoning parser may not fit this model"


def _model_notes(manifest: Manifest) -> Iterator[str]:
    for role, model in manifest.identity["models"].items():
        sent = [] if role == JUDGE else manifest.settings_sent.get(role, [])
        for name in model["sampling"]:
            if name != "max_tokens" and any(name not in settings for settings in sent):
                yield f"the endpoint refused {name}, so its own default applied to the {role}"
        if len(names := manifest.models_returned.get(role, [])) > 1:
            yield f"the {role}'s replies came from more than one model: {', '.join(names)}"


def _ids(item_ids: Sequence[str]) -> str:
    more = ", …" if len(item_ids) > _IDS_SHOWN else ""
    return f"item {', '.join(item_ids[:_IDS_SHOWN])}{more}; causes in run.json"
