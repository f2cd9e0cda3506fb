"""Runs a command with a terminal as its standard error."""

import os
import re
import select
import subprocess
import time
from contextlib import contextmanager


@contextmanager
def on_terminal(*command):
    """Gives the process, which hears Ctrl-C, and a function that reads the terminal up to a pattern."""
    terminal, its_end = os.openpty()

    def read_until(pattern):
        text, deadline = "", time.monotonic() + 120
        while not (found := re.search(pattern, text)):
            left = deadline - time.monotonic()
            assert left > 0 and select.select([terminal], [], [], left)[0], f"it showed only {text[-500:]!r}"
            text += os.read(terminal, 4096).decode()
        return found

    with subprocess.Popen(command, stderr=its_end) as process:
        os.close(its_end)
        try:
            yield process, read_until
        finally:
            process.kill()
            os.close(terminal)
