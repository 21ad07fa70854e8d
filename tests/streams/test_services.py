import signal
import socket
import subprocess
import sys

import psutil

from pemwatch.infra.services import Mosquitto
from pemwatch.streams.connection import KafkaSettings
from tests.support.workers import records


def test_services_runs_kafka_and_influxdb_on_loopback_and_takes_them_down_with_it(pemwatch, tmp_path):
    options = ["--data-dir", tmp_path, "--kafka-port", "0", "--influx-port", "0"]
    command = [sys.executable, "-m", "pemwatch.cli", "services", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as services:
        try:
            variables = dict(word.split("=") for word in services.stdout.readline().split()[1:])
            assert records(KafkaSettings(variables["PEMWATCH_BROKER"]), "pemwatch.readings") == []
            second = pemwatch("services", *options, check=False)
            assert second.returncode == 1 and "already runs" in second.stderr
            servers = psutil.Process(services.pid).children()
            ports = [one.laddr for s in servers for one in s.net_connections() if one.status == "LISTEN"]
        finally:
            services.terminate()
    assert {address.ip.removeprefix("::ffff:") for address in ports} == {"127.0.0.1"}
    assert variables["PEMWATCH_INFLUX_URL"] in {f"http://127.0.0.1:{address.port}" for address in ports}
    assert [server.is_running() for server in servers] == [False, False]
    assert services.returncode == 0


def test_services_says_so_when_a_port_is_taken(pemwatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        ports = ["--kafka-port", 0, "--influx-port", ours.getsockname()[1]]
        done = pemwatch("services", "--data-dir", tmp_path, *ports, check=False)
    assert done.returncode == 1
    assert "InfluxDB cannot have port" in done.stderr


def test_a_server_that_will_not_stop_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("pemwatch.infra.services.STOP_TIMEOUT_S", 0.1)
    with Mosquitto(tmp_path) as server:
        process = server.process
        process.send_signal(signal.SIGSTOP)
    assert process.returncode == -signal.SIGKILL
