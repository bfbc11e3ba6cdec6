"""Score a prediction file on ScanRefer, Nr3D, SQA3D, ScanQA or 3D-LLM."""

import argparse
import json
from pathlib import Path

from viewseek.jobs.commands import EXIT_COMPLETE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="the benchmark's annotation file")
    add("predictions", type=Path, metavar="PREDICTIONS", help="JSON, JSON Lines or CSV")
    add("--scenes", type=Path, metavar="DIR", help="ScanNet's scans, for the true boxes")
    add("--protocol", metavar="NAME", help="default: llava3d for SQA3D's and ScanQA's answers, otherwise official")
    add("--whole-split", type=Path, metavar="FILE", help="the ScanRefer split that DATA is part of, for Unique")
    add("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> int:
    from viewseek.scoring.score import format_scores, score_file

    result = score_file(options.data, options.predictions, options.protocol, options.scenes, options.whole_split)
    print(json.dumps(result, indent=2) if options.json else format_scores(result))
    return EXIT_COMPLETE
