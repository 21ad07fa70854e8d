"""Real servers on loopback without Docker, for `pemwatch services`, the tests and the benchmarks.

Each is a context manager that keeps its data in `folder`, and can be stopped and started again on its port.
"""

import shutil
import socket
import subprocess
import time
import urllib.request
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Self

from ..models.errors import PemwatchError

HOST = "127.0.0.1"
START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 20


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def find_program(name: str, package: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return found
    raise PemwatchError(f"{name} is not installed: run `sudo apt-get install {package}`")


class Server(ABC):
    def __init__(self, folder: Path, port: int | None = None) -> None:
        self.name = type(self).__name__
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "server.log"
        self.port = port or free_port()
        self.address = f"{HOST}:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def prepare(self) -> list[str]:
        """Write the configuration, and return the command."""

    def probe(self) -> None:
        """Raise OSError unless the server answers."""
        socket.create_connection((HOST, self.port), timeout=1).close()

    def start(self) -> None:
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError as error:
            raise PemwatchError(f"{self.name} cannot have port {self.port}: choose a free one") from error
        command = self.prepare()
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            self._wait_until_up(self.process)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            try:
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(STOP_TIMEOUT_S)
            finally:
                self.kill()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _wait_until_up(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while process.poll() is None and time.monotonic() < deadline:
            try:
                return self.probe()
            except OSError:
                time.sleep(0.1)
        last_words = self.log.read_text(errors="replace").strip().rpartition("\n")[2].strip()
        raise PemwatchError(f"{self.name} did not start ({last_words}): see {self.log}")

    def _write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        return str(self.folder / name)


class HttpServer(Server):
    ready_path: str

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def probe(self) -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(self.url + self.ready_path, timeout=1).close()


class InfluxDB(HttpServer):
    """`settings` are its INFLUXDB_* variables."""

    ready_path = "/ping"

    def __init__(self, folder: Path, port: int | None = None, settings: dict[str, str] | None = None) -> None:
        super().__init__(folder, port)
        self.settings = settings or {}

    def prepare(self) -> list[str]:
        settings = {
            "INFLUXDB_HTTP_BIND_ADDRESS": self.address,
            "INFLUXDB_BIND_ADDRESS": f"{HOST}:0",
            "INFLUXDB_META_DIR": self.folder / "meta",
            "INFLUXDB_DATA_DIR": self.folder / "data",
            "INFLUXDB_DATA_WAL_DIR": self.folder / "wal",
            "INFLUXDB_REPORTING_DISABLED": "true",
            "INFLUXDB_MONITOR_STORE_ENABLED": "false",
            "INFLUXDB_HTTP_LOG_ENABLED": "false",
            "INFLUXDB_DATA_QUERY_LOG_ENABLED": "false",
        } | self.settings
        variables = [f"{name}={value}" for name, value in settings.items()]
        return ["env", *variables, find_program("influxd", "influxdb"), "run", "-config", "/dev/null"]


class Alertmanager(HttpServer):
    """`config` is its YAML; by default it notifies nobody."""

    ready_path = "/-/ready"

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        config: str = "{route: {receiver: nobody}, receivers: [{name: nobody}]}",
    ) -> None:
        super().__init__(folder, port)
        self.config = config

    def prepare(self) -> list[str]:
        return [
            find_program("prometheus-alertmanager", "prometheus-alertmanager"),
            f"--config.file={self._write('alertmanager.yml', self.config)}",
            f"--storage.path={self.folder}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
        ]


class Mosquitto(Server):
    """`config` is further lines of mosquitto.conf."""

    def __init__(self, folder: Path, port: int | None = None, config: str = "allow_anonymous true") -> None:
        super().__init__(folder, port)
        self.config = config

    def prepare(self) -> list[str]:
        lines = [
            "user root",  # stay whoever started it, or root's copy cannot write to its folder
            "max_queued_messages 0",
            "persistence true",
            f"persistence_location {self.folder}/",
            f"listener {self.port} {HOST}",
            self.config,
        ]
        return [find_program("mosquitto", "mosquitto"), "-c", self._write("mosquitto.conf", "\n".join(lines))]
