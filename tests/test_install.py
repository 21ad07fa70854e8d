"""The wheel is whole, and works with no extra outside the checkout."""

import importlib
import os
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from pemwatch.infra.services import free_port
from tests.support.servers import wait_for

ROOT = Path(__file__).parents[1]
FOLDERS = ["cli", "infra", "models", "replay", "streams", "web"]


def test_every_module_imports_and_in_ci_comes_from_the_wheel():
    for path in (path for folder in FOLDERS for path in ROOT.glob(f"{folder}/**/*.py")):
        parts = path.relative_to(ROOT).with_suffix("").parts
        module = importlib.import_module(".".join(["pemwatch", *parts]).removesuffix(".__init__"))
        assert "site-packages" in module.__file__ or os.environ.get("CI") != "true"


@pytest.fixture
def plain(tmp_path, monkeypatch):
    """The command of an install with no extra, in a folder with a simulated leak."""
    if not (folder := os.environ.get("PEMWATCH_PLAIN_INSTALL")):
        pytest.skip("scripts/check makes the plain install")
    monkeypatch.chdir(tmp_path)
    command = Path(folder, "bin", "pemwatch")
    subprocess.run([command, "simulate", "--state", "hydrogen_leak", "-o", "leak.csv"], check=True)
    return command


@contextmanager
def serving(*command, path="/"):
    port = free_port()

    def answers():
        assert process.poll() is None
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as reply:
            return reply.read()

    with subprocess.Popen([*command, "--port", str(port)]) as process:
        try:
            yield wait_for(answers)
        finally:
            process.kill()


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_a_plain_install_runs_the_demo_diagnose_and_a_worker(plain, kafka, namespace):
    with serving(plain, "demo") as page:
        assert b"pemwatch" in page
    assert "hydrogen_leak" in output(plain, "diagnose", "leak.csv", "--report", "leak.html")
    place = ["--broker", kafka.address, "--namespace", namespace]
    with serving(plain, "worker", *place, path="/readyz"):
        subprocess.run([plain, "replay", "leak.csv", "--speed", "max", *place], check=True)
        wait_for(lambda: "hydrogen_leak" in output(plain, "watch", "--no-follow", *place))


def test_a_plain_install_learns_a_plant_from_healthy_logs(plain, data):
    log = data / "loughborough" / "normal_state_1.csv"
    subprocess.run([plain, "init", log, "-o", "plant.toml"], check=True)
    subprocess.run([plain, "train", log, "--profile", "plant.toml", "-o", "plant.pemwatch"], check=True)
    assert "no incident" in output(plain, "diagnose", log, "--model", "plant.pemwatch")


def test_a_command_that_needs_an_extra_names_it(plain):
    assert '".[train]"' in output(plain, "train", "--simulated", "ec100", "-o", "new.pemwatch")
