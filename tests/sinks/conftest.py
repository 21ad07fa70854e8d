from types import SimpleNamespace

import pytest
import trustme

from pemwatch.streams.adapters.endpoint import Endpoint
from pemwatch.streams.adapters.influx import InfluxSettings, InfluxSink


@pytest.fixture
async def sink(influx, namespace):
    async with InfluxSink(InfluxSettings(Endpoint(influx.url), namespace)) as sink:
        yield sink


@pytest.fixture
def certificates(tmp_path):
    """An authority's file, and that of a key and certificate for 127.0.0.1."""
    authority = trustme.CA()
    files = SimpleNamespace(authority=tmp_path / "authority.pem", server=tmp_path / "server.pem")
    authority.cert_pem.write_to_path(files.authority)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(files.server)
    return files
