"""TLS and SASL on a real broker, and how commands fail without one."""

import os
import socket

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from pemwatch.infra.services import free_port
from pemwatch.infra.services_kafka import Kafka
from pemwatch.streams.connection import KafkaSettings
from pemwatch.streams.topics import Topics
from tests.support.servers import wait_for
from tests.support.workers import fleet, messages, readings, send

PASSWORD = "correct-horse-battery"
LOGIN = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """Listens plainly at `address`, for SASL over TLS at `sasl`, and for certificates at `mutual`."""
    folder, authority = tmp_path_factory.mktemp("secured"), trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "stranger.pem")
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(folder / "client.pem")
    own = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    key = serialization.load_pem_private_key(own.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "broker.pem").write_bytes(key + own.cert_chain_pems[0].bytes())
    (folder / "password").write_text(f"{PASSWORD}\n")
    scrams = ["SCRAM-SHA-256", "SCRAM-SHA-512"]
    broker = Kafka(
        folder, format_options=[f"--add-scram={one}=[name=ada,password={PASSWORD}]" for one in scrams]
    )
    broker.sasl, broker.mutual = (f"127.0.0.1:{free_port()}" for _ in range(2))
    jaas = "listener.name.sasl_ssl.{}.sasl.jaas.config".format
    broker.settings = {
        "listeners": f"PLAINTEXT://{broker.address},SASL_SSL://{broker.sasl},SSL://{broker.mutual}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *scrams]),
        jaas("plain"): f'{LOGIN}.plain.PlainLoginModule required user_ada="{PASSWORD}";',
        **{jaas(one.lower()): f"{LOGIN}.scram.ScramLoginModule required;" for one in scrams},
    }
    with broker:
        yield broker
        broker.kill()


def test_commands_work_over_tls_with_each_login_and_log_no_secret(secured, start_worker, pemwatch, namespace):
    topics, plain = Topics(namespace), KafkaSettings(secured.address)
    trust, stack = ["--kafka-ca", secured.folder / "ca.pem"], fleet(1, 20)
    login = [*trust, "--kafka-username", "ada"]
    from_file = [*login, "--kafka-password-file", secured.folder / "password", "--broker", secured.sasl]
    environment = os.environ | {"PEMWATCH_KAFKA_PASSWORD": PASSWORD}
    worker = start_worker(*login, "--kafka-sasl", "SCRAM-SHA-512", broker=secured.sasl, env=environment)
    worker.wait_until_ready()
    send(plain, topics.readings, readings(stack))
    wait_for(lambda: messages(plain, topics.diagnoses))

    mutual = [*trust, "--kafka-cert", secured.folder / "client.pem", "--broker", secured.mutual]
    for options in (from_file, mutual):
        watched = pemwatch("watch", "--diagnoses", "--no-follow", "--namespace", namespace, *options)
        assert stack[0].stack in watched.stdout
    pemwatch(
        "stack",
        "forget",
        stack[0].stack,
        "--namespace",
        namespace,
        *from_file,
        "--kafka-sasl",
        "scram-sha-256",
    )
    wait_for(lambda: worker.metric("pemwatch_stacks") == 0)
    worker.stop()
    assert PASSWORD not in worker.log.read_text()


@pytest.mark.parametrize(
    ("command", "authority", "password", "cause"),
    [
        (["worker", "--port", 0], "ca.pem", "wrong-horse", "refused the PLAIN login"),
        (
            ["watch", "--kafka-sasl", "SCRAM-SHA-256"],
            "ca.pem",
            "wrong-horse",
            "refused the SCRAM-SHA-256 login",
        ),
        (["stack", "reset", "a"], "stranger.pem", PASSWORD, "is not trusted"),
        (["stack", "reset", "a"], None, PASSWORD, "whether it needs TLS"),
    ],
)
def test_a_wrong_password_or_certificate_is_one_line(secured, pemwatch, command, authority, password, cause):
    trust = ["--kafka-ca", secured.folder / authority] if authority else []
    options = ["--broker", secured.sasl, "--kafka-username", "ada", *trust]
    done = pemwatch(*command, *options, check=False, env=os.environ | {"PEMWATCH_KAFKA_PASSWORD": password})
    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert password not in done.stderr


@pytest.mark.parametrize("listens", [False, True])
def test_a_port_that_refuses_or_never_answers_is_one_line(pemwatch, listens):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        done = pemwatch("stack", "reset", "a", "--broker", f"127.0.0.1:{ours.getsockname()[1]}", check=False)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "no answer from Kafka" in line
