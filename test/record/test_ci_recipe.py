"""The recipe for CI in docs/comparing.md, run as it is written."""
import re
import shutil
from pathlib import Path

import pytest

from support import build
from support.paths import TOP, run

from .remote import BOARD, RECORD, native


@pytest.mark.heavy
def test_the_recipe_fails_a_regression_and_passes_the_way_back(remote):
    manual = (TOP / "docs/comparing.md").read_text()
    script = re.search(r"## A recipe for CI.*?```sh\n(.*?)```", manual, re.S)[1]
    for name, steps in (("old", 100), ("new", 1500)):
        Path(name).mkdir()
        shutil.copy(native("regression.c", f"-DPARSE_STEPS={steps}"), f"{name}/app")
        build.stripped(f"{name}/app", remote.home / name / "app")
    path = f"{RECORD.parent}:{remote.env['PATH']}"
    env = {**remote.env, "PATH": path, "BOARD": BOARD, "INPUT": 15000}
    result = run("sh", "-c", script, env=env, check=False)
    assert result.returncode == 4 and "regression: parse grew" in result.stderr, result.stderr
    assert Path("changes.txt").read_text().count("the mean of 5 runs") == 2
    backwards = script.splitlines()[-1].replace("after --base before", "before --base after")
    assert "passed: the total fell" in run("sh", "-c", backwards, env=env).stderr
