"""The `gpuvet` command of a Python environment, which becomes the real program."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "gpuvet"
    # Python ignores these, and the program and all that it starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [str(program), *sys.argv[1:]])
    except OSError as error:
        print(f"gpuvet: cannot start {program}: {error.strerror}; install the package again", file=sys.stderr)
        sys.exit(3)


if __name__ == "__main__":
    main()
