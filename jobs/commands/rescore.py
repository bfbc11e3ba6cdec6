"""Score a ring run under another reply rule or step penalty. It calls no model and changes no file."""

import argparse
import json
import math
import sys
from dataclasses import replace

from viewseek.jobs.commands import EXIT_COMPLETE, EXIT_INCOMPLETE
from viewseek.schemas.errors import InputError

_IDS_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run_folder", metavar="RUN", help="a run's folder")
    add("--reply-rule", choices=["strict", "upstream"], help="default: keep the run's own readings")
    add("--penalty", type=float, default=0.1, metavar="P", help="reward is exp(-P x steps) (default: 0.1)")
    add("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> int:
    from viewseek.results.rescoring import rescore
    from viewseek.results.tables import as_text, ring_table
    from viewseek.runs.stored import open_run

    if not 0 <= options.penalty < math.inf:
        raise InputError("--penalty must be 0 or more")
    stored = open_run(options.run_folder)
    result = rescore(stored, options.reply_rule, options.penalty)
    if options.json:
        print(json.dumps(result, indent=2))
    else:
        print(as_text(ring_table([replace(stored, metrics=result)])))
        changes = f"{result['changed_answers']} answer(s) change, and {result['ended_earlier']} episode(s) end earlier"
        print(f"\nrule {result['reply_rule']}, penalty {result['penalty']:g}: {changes}")
    if again := result["needs_running_again"]:
        low, high = result["accuracy_range"]
        print(
            f"{len(again)} episode(s) would have gone on differently, need running again and are not in these scores "
            f"(item {', '.join(again[:_IDS_SHOWN])}). With them, accuracy is {100 * low:.1f} to {100 * high:.1f}.",
            file=sys.stderr,
        )
    return EXIT_INCOMPLETE if again else EXIT_COMPLETE
