"""Runs the commands of docs/tutorial.md as they stand there."""

import json
import os
import re
import runpy
import shlex
import socket
import subprocess
import sys
from pathlib import Path

from helpers import REPO, mmfood

PAGE = (REPO / "docs/tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def served(serve, ask):
    """Starts the service and asks it, on a free port. `make test-package` checks the light install itself."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    Path("projects").symlink_to(REPO / "projects")
    Path(".venv-serving").symlink_to(sys.prefix)
    with subprocess.Popen(["env", *shlex.split(serve.replace("8000", port))]) as service:
        try:
            patiently = "--retry", "60", "--retry-delay", "1", "--retry-connrefused", "--noproxy", "*"
            return json.loads(subprocess.check_output([*shlex.split(ask.replace("8000", port)), *patiently]))
        finally:
            service.terminate()


def test_it_leads_from_an_export_to_a_served_unknown_serving(monkeypatch, capsys):
    draw, *commands, make_environment, install, serve, ask = "".join(blocks("bash")).splitlines()
    monkeypatch.setattr(sys, "argv", shlex.split(draw))
    assert os.access(REPO / sys.argv[0], os.X_OK)
    runpy.run_path(REPO / sys.argv[0], run_name="__main__")
    for command in commands:
        program, *arguments = shlex.split(command)
        assert program == "mmfood"
        mmfood(*arguments)
    printed = capsys.readouterr().out
    assert "Warning" not in printed and "tomato (sure)" in printed and "unknown food" in printed
    assert all(Path(page).exists() for page in re.findall(r"`(\S+\.html)`", PAGE))

    exec(*blocks("python"), {})
    expected = [("sure", "rice"), ("sure", "tomato"), ("unknown", "None")]
    assert sorted(tuple(line.split()[:2]) for line in capsys.readouterr().out.splitlines()) == expected

    assert make_environment.split()[-1] == install.partition("/")[0] == ".venv-serving"
    assert all((REPO / word).exists() for word in install.split()[2:] if word != "-r")
    assert sorted((serving["status"], str(serving["food"])) for serving in served(serve, ask)["servings"]) == expected
