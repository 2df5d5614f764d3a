"""docker-compose.yml as Compose itself reads it. No Docker engine is needed."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SECRETS = {
    name: f"test-{name.lower()}"
    for name in ("APP_KEY", "ADMIN_KEY", "REDIS_PASSWORD", "GRAFANA_PASSWORD", "UPSTREAM_API_KEY")
}


def _program():
    if shutil.which("docker-compose"):
        return ["docker-compose"]
    plugin = ["docker", "compose"]
    if shutil.which("docker") and not subprocess.run(plugin, capture_output=True).returncode:
        return plugin
    return pytest.skip("needs docker-compose or docker compose")


def compose(*arguments, **variables):
    """Run Compose with test secrets and without the developer's own .env."""
    command = [*_program(), "--env-file", os.devnull, "-f", "docker-compose.yml", *arguments]
    env = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), **SECRETS, **variables}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def compose_services(*arguments, **variables):
    done = compose(*arguments, "config", "--format", "json", **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]
