"""Evaluate a model. Running the same command again resumes."""

import argparse
import sys
from pathlib import Path

from viewseek.jobs.commands import EXIT_COMPLETE, EXIT_INCOMPLETE
from viewseek.schemas.errors import InputError, RunStoppedError

_FAILURES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data", nargs="?", metavar="DATA", help="an annotation file, or a folder of them (default: the built-in sample)"
    )
    add("--model", metavar="NAME", help="a Hugging Face id, a folder, or openai/…, gemini/…, anthropic/…")
    add(
        "--base-url",
        metavar="URL",
        help="an OpenAI-compatible endpoint that serves NAME (key: OPENAI_API_KEY)",
    )
    add("--arm", dest="arms", action="append", metavar="NAME", help="active or passive (default: as in DATA)")
    add("--out", metavar="DIR", help="the run's folder; with several arms, the folder of their folders")
    add("--concurrency", type=int, metavar="N", help="model calls in flight over the whole run")
    add("--limit", type=int, metavar="N", help="only the first N questions of each file")
    add("--config", type=Path, metavar="FILE", help="YAML settings; flags win over it")
    add("--skip-missing", action="store_true", default=None, help="leave out the items that `check` names")
    add("--skip-failed", action="store_true", default=None, help="leave out items whose calls failed before")
    add(
        "--preset",
        choices=["default", "upstream"],
        help="upstream: SATE-Bench's images, sampling, reply rule",
    )
    add("--reply-rule", choices=["strict", "upstream"], help="how a reply is read (default: strict)")
    add("--prompts", metavar="FILE", help="a YAML file of prompts to use in place of the built-in ones")
    add("--max-turns", type=_turns, metavar="N", help="default 8; 'views' for the scene's number of views")
    add("--models", metavar="FILE", help="a YAML file that says how each model is served")
    add("--constrain", action="store_true", default=None, help="allow the model to reply with an offered letter only")
    add("--logprobs", type=int, metavar="N", help="store each token's log-probability and its N likeliest rivals")
    add("--judge", metavar="NAME", help="a model that reads the replies that the rule cannot")
    add("--judge-base-url", metavar="URL", help="the endpoint that serves the judge")


def run(options: argparse.Namespace) -> int:
    from viewseek.actors.evaluation import evaluate
    from viewseek.runs.results_text import format_results
    from viewseek.runs.settings_file import load_settings

    flags = {name: value for name, value in vars(options).items() if name not in ("run", "config")}
    evaluation = evaluate(load_settings(options.config, flags))
    stop, runs = evaluation.stop, evaluation.runs
    if stop and stop.is_input_error:
        raise InputError(stop.message)
    print(format_results(runs))
    if all(run.metrics["complete"] for run in runs):
        return EXIT_COMPLETE
    if stop:
        raise RunStoppedError(f"stopped: {stop.message.rstrip('.')}")
    failures = [
        f"{run.metrics['arm']} item {item_id}: {cause}"
        for run in runs
        for item_id, cause in run.manifest.failed.items()
    ]
    advice = (
        f"viewseek: {len(failures)} episode(s) failed and are not scored; run.json has the causes. "
        "Run the same command to try them again, or add --skip-failed to accept the run without them."
    )
    print(*failures[:_FAILURES_SHOWN], advice, sep="\n", file=sys.stderr)
    return EXIT_INCOMPLETE


def _turns(text: str) -> int | str:
    if text != "views" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError("must be a positive number or 'views'")
    return text if text == "views" else int(text)
