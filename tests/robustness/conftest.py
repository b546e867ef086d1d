import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def python(tmp_path):
    """Runs code in a new process, where a crash or a hang fails only one test. Returns what it prints."""

    def run(code, *arguments, **variables):
        command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code), *map(str, arguments)]
        result = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | variables, timeout=600
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    return run
