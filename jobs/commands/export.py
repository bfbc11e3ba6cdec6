"""Write a run's predictions in its benchmark's own layout."""

import argparse
import json
from pathlib import Path

from viewseek.jobs.commands import EXIT_COMPLETE
from viewseek.schemas.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_folder", metavar="RUN", help="a run's folder")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")


def run(options: argparse.Namespace) -> int:
    from viewseek.results.submissions import submission
    from viewseek.runs.stored import open_run
    from viewseek.scenes.files import reading

    stored = open_run(options.run_folder)
    identity = stored.manifest.identity
    if stored.manifest.family != "3d":
        raise InputError(f"{options.run_folder}: is not a 3D run")
    text = json.dumps(submission(identity["benchmark"], stored.episodes, has_true_ids=identity["boxes"] is None))
    if options.out is None:
        print(text)
    else:
        with reading(options.out, "a file that can be written"):
            options.out.write_text(text)
    return EXIT_COMPLETE
