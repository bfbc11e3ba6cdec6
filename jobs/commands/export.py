"""Write runs as a table, as their benchmark's own file, or as chats to train on."""

import argparse
import sys
from pathlib import Path

from viewseek.jobs.commands import EXIT_COMPLETE
from viewseek.jobs.commands.flags import add_allow_argument

_FORMAT_BY_SUFFIX = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "submission", ".jsonl": "chats"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="a run's folder, or a folder of them; for walks, ring questions")
    add(
        "--format",
        choices=["markdown", "latex", "csv", "predictions", "submission", "chats", "walks"],
        help="default: by the name of --out; else a 3D run's submission, or Markdown",
    )
    add("--out", type=Path, metavar="FILE", help="default: standard output")
    add_allow_argument(parser)


def run(options: argparse.Namespace) -> int:
    from viewseek.files.text import reading
    from viewseek.training.chats import shortest_walks

    out, allowed = options.out, options.allow_files_under or ()
    if options.format == "walks":
        text = "".join(shortest_walks(Path(own), allowed) for own in options.runs)
    else:
        text = _of_runs(options)
    if out is None:
        sys.stdout.write(text)
    else:
        with reading(out, "a file that can be written"):
            out.write_bytes(text.encode())
    return EXIT_COMPLETE


def _of_runs(options: argparse.Namespace) -> str:
    from viewseek.results.exports import exported
    from viewseek.results.upstream import PREDICTIONS
    from viewseek.runs.stored import open_runs
    from viewseek.training.chats import good_episodes

    runs, out = open_runs(options.runs), options.out
    for own in (own for own in runs if not own.metrics["complete"]):
        print(f"warning: {own.location} is incomplete", file=sys.stderr)
    by_name = out and ("predictions" if out.name == PREDICTIONS else _FORMAT_BY_SUFFIX.get(out.suffix.lower()))
    is_one_3d_run = [own.manifest.family for own in runs] == ["3d"]
    kind = options.format or by_name or ("submission" if is_one_3d_run else "markdown")
    return good_episodes(runs) if kind == "chats" else exported(runs, kind)
