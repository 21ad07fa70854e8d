"""`pemwatch dataset`, against a local server that replies as figshare documents, with made-up records."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import xlwt
from scipy.cluster.hierarchy import fcluster, linkage

from pemwatch.models.errors import PemwatchError
from pemwatch.models.profile import Profile
from pemwatch.replay import archives, figshare
from pemwatch.replay.logs import read_whole
from pemwatch.replay.loughborough import FIGSHARE_ITEM, PAPER_COUNTS, read_records, two_clusters

PROFILE = Profile.read("ec100")
# A record's kind and number, its state, and the share by which its values fall short of normal.
RECORDS = [
    *(("normal", n, "normal", 0) for n in range(1, 26)),
    *(("faulty", n, *(("membrane_drying", 0.4) if n == 4 else ("hydrogen_leak", 0.9))) for n in range(1, 12)),
    *(
        ("unknown", n, *(("pump_transient", 0.4) if n % 4 != 1 else ("load_transient", 0.9)))
        for n in range(1, 26)
    ),
]


def sheet(values, header):
    book, data = xlwt.Workbook(), io.BytesIO()
    cells = book.add_sheet("Sheet1")
    for i, row in enumerate(([header] if header else []) + values.tolist()):
        for j, cell in enumerate(row):
            cells.write(i, j, cell)
    book.save(data)
    return data.getvalue()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture(scope="module")
def sheets():
    rng = np.random.default_rng(0)
    headers = [None, PROFILE.sensor_names, [f"sensor {letter}" for letter in "abcdefghijklmnopqrst"]]
    return {"sensor measurement/sensors.docx": b"words"} | {
        f"sensor measurement/{kind} state {n}.xls": sheet(
            rng.normal(100 * (1 - fall) + rng.normal(0, 2), 1, (6, 20)), headers[n % 3]
        )
        for kind, n, _, fall in RECORDS
    }


class Figshare(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        if self.path == f"/v2/articles/{FIGSHARE_ITEM}":
            file = {"id": 7, "name": "../data.zip", "size": len(site.data), "is_link_only": False}
            file |= {"download_url": f"{site.url}/files/7", "supplied_md5": "", "computed_md5": site.md5}
            self.reply(200, json.dumps({"files": [file], "license": {"name": "CC BY 4.0"}}).encode())
        elif self.path == "/files/7":
            self.reply(302, b"", Location="/storage/7")
        elif self.path == "/storage/7":
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if site.resumes else 0
            site.starts.append(start)
            self.reply(206 if start else 200, site.data[start:], site.most_bytes)
        else:
            self.reply(404, b'{"message": "Entity not found", "code": "EntityNotFound"}')

    def reply(self, status, body, most_bytes=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:most_bytes])


@pytest.fixture
def site(sheets):
    with HTTPServer(("127.0.0.1", 0), Figshare) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.data = zipped(sheets)
        server.md5 = hashlib.md5(server.data).hexdigest()
        server.starts, server.most_bytes, server.resumes = [], None, True
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def download(site, folder):
    shares = []
    figshare.download(figshare.describe(FIGSHARE_ITEM, f"{site.url}/v2"), folder, shares.append)
    return shares


def test_the_set_is_downloaded_once_and_read_as_61_labelled_logs(pemwatch, site, tmp_path):
    command = ["dataset", "loughborough", "-o", tmp_path / "set", "--api-url", f"{site.url}/v2"]
    done = pemwatch(*command)
    assert "61 records" in done.stdout
    assert "CC BY 4.0" in done.stderr
    states = {record.stack: record.labels[0] for record in read_whole(tmp_path / "set", PROFILE)}
    assert states == {f"{kind}_state_{n}": state for kind, n, state, _ in RECORDS}
    assert Counter(states.values()) == PAPER_COUNTS
    assert "--force" in pemwatch(*command, check=False).stderr
    assert site.starts == [0]


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_is_completed_by_the_next_run(site, tmp_path, resumes):
    site.most_bytes = 1000
    with pytest.raises(PemwatchError, match=r"broke off.*resume"):
        download(site, tmp_path)
    site.most_bytes, site.resumes = None, resumes
    assert download(site, tmp_path)[-1] == 1
    assert site.starts == [0, 1000, 2000, 3000 if resumes else 0]
    assert (tmp_path / "7/data.zip").read_bytes() == site.data


def test_a_download_with_the_wrong_checksum_is_not_kept(site, tmp_path):
    site.data = site.data[::-1]
    with pytest.raises(PemwatchError, match="checksum"):
        download(site, tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_missing_item_points_to_the_archive_option(site):
    with pytest.raises(PemwatchError, match=r"404.*--archive"):
        figshare.describe(1, f"{site.url}/v2")


def test_an_archive_is_read_without_following_its_paths_or_links(sheets, tmp_path):
    inner = zipped({"../../normal state 1.xls": sheets["sensor measurement/normal state 1.xls"]})
    with tarfile.open(tmp_path / "set.tar.gz", "w:gz") as archive:
        link = tarfile.TarInfo("normal state 2.xls")
        link.type, link.linkname = tarfile.SYMTYPE, "../elsewhere"
        archive.addfile(link)
        member = tarfile.TarInfo("../inner.zip")
        member.size = len(inner)
        archive.addfile(member, io.BytesIO(inner))
    assert [record.stack for record in read_records(tmp_path / "set.tar.gz")] == ["normal_state_1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"normal state 1.xls": bytes(3 << 20)}), "unpacks to more than 1 MB"),
        (zipped({"readme.txt": b""}), "holds no records"),
        (b"PK and nothing more", "cannot be unpacked"),
        (b"a page of text", "cannot be unpacked"),
    ],
    ids=["too large", "another set", "damaged", "no archive"],
)
def test_a_wrong_archive_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 1 << 20)
    (tmp_path / "set.zip").write_bytes(content)
    with pytest.raises(PemwatchError, match=message):
        read_records(tmp_path / "set.zip")


def test_a_lone_faulty_record_gets_no_state(data):
    states = {record.stack: set(record.labels) for record in read_records(data / "loughborough")}
    assert states == {"faulty_state_1": {""}, "normal_state_1": {"normal"}}


@pytest.mark.parametrize("seed", range(5))
def test_the_clusters_are_those_of_scipys_ward_linkage(seed):
    points = np.random.default_rng(seed).random((14, 4))
    theirs = fcluster(linkage(points, "ward"), 2, "maxclust")
    np.testing.assert_array_equal(two_clusters(points), theirs == theirs[0])
