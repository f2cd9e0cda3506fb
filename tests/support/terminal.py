"""Runs a command with a terminal as its standard error."""

import os
import re
import select
import subprocess
from contextlib import contextmanager


@contextmanager
def on_terminal(*command):
    """Gives the process, which hears Ctrl-C, and a function that reads the terminal up to a pattern."""
    terminal, its_end = os.openpty()

    def read_until(pattern):
        text = ""
        while not (found := re.search(pattern, text)):
            assert select.select([terminal], [], [], 120)[0], f"it has fallen silent after {text!r}"
            text += os.read(terminal, 4096).decode()
        return found

    with subprocess.Popen(command, stderr=its_end) as process:
        os.close(its_end)
        try:
            yield process, read_until
        finally:
            process.kill()
            os.close(terminal)
