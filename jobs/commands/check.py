"""Say what is wrong with the data, before any money is spent."""

import argparse
import sys
from pathlib import Path

from viewseek.jobs.commands import EXIT_BAD_INPUT, EXIT_COMPLETE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="an annotation file, or a folder of them")


def run(options: argparse.Namespace) -> int:
    from viewseek.ring.check import check_ring_files, describe_file, describe_problems
    from viewseek.ring.reader import read_ring_data

    files = read_ring_data(options.data.expanduser())
    problems = check_ring_files(files).problems
    for line in describe_problems(problems):
        print(line, file=sys.stderr)
    for file in files:
        print(describe_file(file, problems))
    return EXIT_BAD_INPUT if problems else EXIT_COMPLETE
