"""Starts the CricShot page. It takes the options of ``cricshot serve``."""

import sys

from cricshot.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
