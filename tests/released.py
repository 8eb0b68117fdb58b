"""The release that wrote format 1, taken from the repository's history and run as a program."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

COMMIT = "b52a59d"


class Release:
    def __init__(self, folder):
        archive = subprocess.run(
            ["git", "archive", COMMIT, "cluspr_es", "mappings"], cwd=Path(__file__).parents[1], capture_output=True
        )
        if archive.returncode:
            pytest.skip("needs the repository's history")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        self._folder = folder

    def python(self, site, *arguments, code=0, env=None):
        environment = site.environment(PYTHONPATH=f"{self._folder}{os.pathsep}{Path(__file__).parent}", **env or {})
        command = [sys.executable, "-P", *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == code, done.stderr
        return done

    def run(self, site, *arguments, **options):
        return self.python(site, "-m", "cluspr_es", *arguments, **options)
