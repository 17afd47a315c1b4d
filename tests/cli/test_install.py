"""Installed away from the checkout, the package has all its files and runs an example."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.daemon.rig import EXAMPLES
from tests.support.daemon import Daemon

ROOT = EXAMPLES.parent


def run(*command, **options):
    ran = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def files_of(package):
    found = (file for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {file.relative_to(package) for file in found}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_an_example(tmp_path, source):
    copy, site = tmp_path / "copy", tmp_path / "site"
    shutil.copytree(ROOT / "qoqivm", copy / "qoqivm", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, copy)
        (wanted,) = tmp_path.glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
            run("git", *command, cwd=copy)
        wanted = f"git+{copy.as_uri()}"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, wanted)
    assert files_of(site / "qoqivm") == files_of(copy / "qoqivm")

    installed = {"PYTHONPATH": str(site)}
    away = {"cwd": tmp_path, "env": os.environ | installed}
    assert str(site) in run(sys.executable, "-c", "import qoqivm; print(qoqivm.__file__)", **away)
    command = [site / "bin" / "qoqivm"]
    with Daemon(tmp_path, EXAMPLES / "expense.qi", env=installed, command=command) as daemon:
        fields = json.dumps({"employee": "e", "cents": 100, "purpose": "tea"})
        daemon_at = ["--url", daemon.url, "--token", daemon.token]
        printed = run(
            *command, "start", "Expense", "x", fields, "--wait", "30s", *daemon_at, **away
        )
    assert json.loads(printed)["Paid"]["approver"] == "policy"
