"""The kiln command."""

import os
import signal
import sys

from kiln._command import PROGRAM


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execv(PROGRAM, ["kiln", *sys.argv[1:]])


if __name__ == "__main__":
    main()
