"""The `unspool` command."""

import os
import signal
import sys

from unspool import _native
from unspool._recording import python_version


def main() -> int:
    # The commands run in C++, where Python's own handler would never get its turn.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = [os.fsencode(argument) for argument in sys.argv[1:]]
    return _native.main(arguments, sys.executable, python_version(), os.path.dirname(os.path.abspath(__file__)))


if __name__ == "__main__":
    sys.exit(main())
