"""Runs the firn at $FIRN_BINARY."""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path


def wait_until(condition, seconds=60):
    """Return the first true result of condition()."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.01)
    return result


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done


def run_firn(*arguments):
    return run(os.environ["FIRN_BINARY"], *arguments)


class RealNode:
    """Nodes with the same data folder are one cluster."""

    def __init__(self, data_dir, *flags):
        command = [os.environ["FIRN_BINARY"], "serve", "--listen", "127.0.0.1:0", "--data-dir", data_dir, *flags]
        with tempfile.NamedTemporaryFile(dir=data_dir, suffix=".log", delete=False) as log:
            self.process = subprocess.Popen(command, stderr=log)
        self._log = Path(log.name)
        try:
            self.address = wait_until(lambda: self._logged("listening"))["address"]
            wait_until(lambda: self._logged("ready"))
        except BaseException:
            self.kill()
            raise

    def _logged(self, message):
        log = self._log.read_text()
        assert self.process.poll() is None, log
        line = re.search(f'^.*"message":"{message}".*\n', log, re.MULTILINE)
        return line and json.loads(line[0])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
