"""The service as a process: who may reach it, its limits, and what it writes down."""

import base64
import gzip
import json
import signal
import socket
import ssl
from contextlib import ExitStack, contextmanager

import pytest
import trustme
from conftest import Site
from elasticsearch import Elasticsearch
from service import TOKEN, Service

from cluspr_es import BusyError, Document, IntegrityError, StoreError
from cluspr_es.errors import UsageError
from cluspr_es.server import guard
from cluspr_es.server.listening import _check


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(Site(tmp_path_factory.mktemp("service")), "--allow-host", "Edge.example") as started:
        yield started


@pytest.mark.parametrize(
    "option", [{"api_key": TOKEN}, {"api_key": ("any", TOKEN)}, {"bearer_auth": TOKEN}, {"basic_auth": ("any", TOKEN)}]
)
def test_the_token_is_taken_in_each_form(service, option):
    assert Elasticsearch(service.url, **option).info()["cluster_name"] == service.index


@pytest.mark.parametrize("major", [8, 9])
def test_vendor_media_types(service, major):
    media = f"application/vnd.elasticsearch+json; compatible-with={major}"
    assert service.ask("POST", "/@/_count", {}, accept=media, content_type=media)[0] == 200


@pytest.mark.parametrize(
    "header",
    ["", "Bearer", f"Bearer {TOKEN}x", "ApiKey é", TOKEN, "Basic " + base64.b64encode(f"{TOKEN}:a".encode()).decode()],
)
def test_nothing_is_answered_without_the_token(service, header):
    for method, path in [
        ("GET", "/"),
        ("GET", "/@/_search"),
        ("POST", "/_ui/session"),
        ("PUT", "/ui"),
        ("GET", "/x/y"),
    ]:
        status, answer = service.ask(method, path, authorization=header)
        assert (status, answer["error"]["type"]) == (401, "security_exception")


def test_the_host_header(service):
    for host in ["localhost", "localhost:1", "[::1]", "[::1]:80", "edge.EXAMPLE:443"]:
        assert service.ask("GET", "/", host=host)[0] == 200
    for host in ["other.example", "localhost.example:80", ""]:
        assert [service.ask("GET", path, host=host)[0] for path in ("/", "/ui")] == [403, 403]


def test_size_limits(service):
    assert service.ask("POST", "/_bulk", content_length=str(guard.MAX_BODY + 1))[0] == 413
    assert service.ask("POST", "/_bulk", gzip.compress(bytes(guard.MAX_BODY + 1), 1), content_encoding="gzip")[0] == 413
    assert service.ask("POST", "/_search", b" " * (1 << 20) + b"{}")[0] == 413


def test_compressed_requests(service):
    assert service.client(http_compress=True).count(query={"term": {"_id": "none"}})["count"] == 0
    for body in [b"{}", gzip.compress(b"{}")[:-3], gzip.compress(b"{}") * 2]:
        status, answer = service.ask("POST", "/_count", body, content_encoding="gzip")
        assert status == 400 and "gzip" in answer["error"]["reason"]


@contextmanager
def unfinished(service):
    """A request that the service has admitted, and whose body it is waiting for."""
    head = f"POST /_count HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 2\r\n"
    with socket.create_connection(("127.0.0.1", service.port)) as connection, connection.makefile("rb") as answer:
        connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert b" 100 " in answer.readline() + answer.readline()
        yield
        connection.sendall(b"{}")
        assert b" 200 " in answer.readline()


def test_requests_past_the_limit_are_turned_away(service):
    with ExitStack() as stack:
        for _ in range(guard.MAX_REQUESTS):
            stack.enter_context(unfinished(service))
        assert service.ask("GET", "/")[0] == 429
    assert service.ask("GET", "/")[0] == 200


def test_other_writers_are_seen(service):
    query = {"match": {"colour": "teal"}}
    assert service.client().count(query=query)["count"] == 0
    with service.site.open() as docs:
        docs.add([Document("outside", "written by the library", fields={"colour": "teal"})])
    assert [hit["_id"] for hit in service.client().search(query=query)["hits"]["hits"]] == ["outside"]


def test_a_new_token_is_shown_and_nothing_is_logged(local):
    with Service(local, token="") as service:
        assert len(service.token) > 40
        service.client().index(index=service.index, id="secretid", document={"text": "secrettext"})
        assert service.ask("GET", "/@/_search?q=secrettext")[1]["hits"]["total"]["value"] == 1
        assert service.ask("GET", "/@/_search?q=(secrettext")[0] == 400
        service.process.send_signal(signal.SIGINT)
        assert service.process.wait(30) == 0
        written = service.log.read_text().replace(str(local.folder), "") + service.process.stdout.read().decode()
    assert "Back it up" in written
    assert not [word for word in ("secret", service.token, "Traceback") if word in written]


@pytest.mark.parametrize(
    ("kind", "status"), [(KeyError, 500), (IntegrityError, 500), (StoreError, 503), (BusyError, 429)]
)
def test_failures_are_logged_without_their_message(kind, status, caplog):
    assert guard._refusal(kind("secret")).status == status
    assert "secret" not in caplog.text and (kind.__name__ in caplog.text) == (status >= 500)


def test_a_given_token_is_not_shown(service):
    assert TOKEN not in json.dumps(service.announced) + service.log.read_text()


def test_tls(local):
    authority, pem = trustme.CA(), local.folder / "service.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(context := ssl.create_default_context())
    with Service(local, "--tls-cert", pem) as service:
        assert service.url.startswith("https://")
        assert service.client(ssl_context=context).count()["count"] == 0


def test_past_loopback_needs_tls_and_a_long_token(tmp_path):
    with pytest.raises(UsageError, match="needs TLS"):
        _check("192.0.2.1", TOKEN, None, None)
    with pytest.raises(UsageError, match="at least 16"):
        _check("edge.example", "short", tmp_path / "cert.pem", None)


def test_a_bad_start_names_its_cause_and_creates_nothing(local, service):
    for options, cause in [
        (["--port", service.port], "already in use"),
        (["--tls-cert", local.folder / "absent.pem"], "absent.pem"),
        (["--mode", "psychic"], "lexical"),
        (["--no-create"], "no collection"),
    ]:
        assert cause in local.run("serve", "--port", 0, *options, code=2).stderr
    assert not list(local.home.glob("keys/*"))
