"""What holds for every command, and `diagnose` and `schema` as a user runs them."""

import json
import signal
import subprocess
import sys

import jsonschema
import pytest
from click.testing import CliRunner

from pemwatch.cli.main import COMMANDS, main
from pemwatch.infra.services import free_port
from tests.support.rig import Topic, as_published, reading

PEMWATCH = [sys.executable, "-m", "pemwatch.cli"]


def run(*arguments, **options):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], **options)


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "leak.csv"
    assert not run("simulate", "--state", "hydrogen_leak", "--onset", 600, "--calm", "-o", path).exit_code
    return path


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"pemwatch {command} " in " ".join(run(command, "--help").output.split()) + " "


@pytest.mark.parametrize(
    ("arguments", "code", "advice"),
    [
        ("diagnose nowhere.csv", 1, "does not exist"),
        ("diagnose {leak} --model nowhere", 1, "pemwatch train"),
        ("diagnose {leak} --model {leak}", 1, "is not a bundle"),
        ("diagnose {leak} --model lc60", 1, "hydrogen_inlet_pressure"),
        ("diagnose {leak} --report {leak}", 1, "--force"),
        ("diagnose {leak} --every 0", 2, "--help"),
        ("simulate -o {leak}", 1, "--force"),
        ("init {leak} -o {leak}", 1, "--force"),
        ("train {leak} -o {leak}", 1, "--force"),
        ("train {leak} --profile nowhere.toml -o {leak}.pemwatch", 1, "ec100"),
        ("replay {leak} --broker {nobody}", 1, "pemwatch services"),
        ("watch --broker {nobody}", 1, "pemwatch services"),
    ],
)
def test_a_mistake_gets_one_line_that_says_what_to_do(leak, arguments, code, advice):
    before = leak.read_bytes()
    done = run(*arguments.format(leak=leak, nobody=f"127.0.0.1:{free_port()}").split())
    [line] = done.stderr.splitlines()
    assert (done.exit_code, done.stdout, leak.read_bytes()) == (code, "", before)
    assert advice in line


def test_the_summary_names_the_incident_and_accounts_for_every_reading(pemwatch, leak):
    headline, incident, *_ = pemwatch("diagnose", leak).stdout.splitlines()
    statuses = [
        json.loads(line).get("status")
        for line in run("diagnose", leak, "--json", "--every", 1).stdout.splitlines()
    ]
    assert "1 incident in 1,200 readings" in headline
    assert f"{statuses.count('healthy')} healthy" in headline
    assert f"{statuses.count('fault')} fault" in headline
    assert f"hydrogen_leak (critical) opened at row {statuses.index('fault')}" in incident


def test_an_option_is_also_an_environment_variable(leak):
    done = run("diagnose", leak, env={"PEMWATCH_JSON": "1", "PEMWATCH_EVERY": "1"})
    assert done.stdout.count('"type":"diagnosis"') == 1200


def test_messages_fit_their_schemas(leak):
    topic = Topic()
    topic.send([reading(0, flow=None), b"oops"])
    topic.tick(1000)
    messages = [*map(json.loads, run("diagnose", leak, "--json", "--every", 100).stdout.splitlines())]
    messages += map(json.loads, as_published(topic.seen))
    assert {message["type"] for message in messages} == {"diagnosis", "alert", "rejection"}
    for message in messages:
        jsonschema.validate(message, json.loads(run("schema", message["type"]).stdout))
    readings = json.loads(run("schema", "reading").stdout)
    jsonschema.validate([reading(0), reading(1)], readings)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"stack": "a"}, readings)


@pytest.mark.parametrize(
    ("end", "code"),
    [(lambda process: process.stdout.close(), 1), (lambda process: process.send_signal(signal.SIGINT), 130)],
    ids=["closed pipe", "Ctrl-C"],
)
def test_a_command_ends_cleanly_and_leaves_no_half_file(leak, tmp_path, end, code):
    command = [*PEMWATCH, "diagnose", leak, "--json", "--every", "1", "--report", tmp_path / "report.html"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        end(process)
        if not process.stdout.closed:
            process.stdout.read()
        assert (process.stderr.read(), process.wait()) == (b"", code)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("main", "numpy"), ("diagnose", "faust aiokafka torch"), ("worker", "pandas torch"), ("train", "torch")],
)
def test_a_command_imports_only_what_it_needs(module, unwanted):
    program = f"import sys, pemwatch.cli.{module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not set(loaded.split()) & set(unwanted.split())
