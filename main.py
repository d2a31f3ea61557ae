"""Runs hexsplat from a checkout, as the command `hexsplat` does once it is installed."""

import sys

from hexsplat.main import main

if __name__ == "__main__":
    sys.exit(main())
