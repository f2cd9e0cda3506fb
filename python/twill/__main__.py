"""Starts the wheel's twillc, with the libraries of the packages that it depends on."""

import os
import signal
import sys

from ._files import PROGRAM, nvidia_folders, z3_folders


def main() -> None:
    folders = [*map(str, [*z3_folders(), *nvidia_folders()]), os.environ.get("LD_LIBRARY_PATH", "")]
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
        signal.signal(number, signal.SIG_DFL)
    environment = {
        "TWILL_PYTHON": sys.executable,
        **os.environ,
        "LD_LIBRARY_PATH": ":".join(filter(None, folders)),
    }
    os.execve(PROGRAM, ["twillc", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
