"""The service as a job. Takes the arguments of `viewseek serve`."""

import sys

from viewseek.jobs.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
