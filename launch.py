"""The `yolojax` command, run from a checkout."""

import sys

from yolojax.cli import main

if __name__ == "__main__":
    sys.exit(main())
