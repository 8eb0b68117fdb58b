"""Real clients, unmodified, through their quick starts. `make clients` installs those that are not dependencies."""

import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from conftest import unavailable
from elasticsearch import NotFoundError, dsl, helpers
from plaintext import Plain, ndjson
from random_requests import MAPPING, Requests
from service import Service

SCRIPTS = Path(__file__).with_name("clients")
INSTALLED = Path(__file__).parents[1] / ".venv" / "clients"


@pytest.fixture(scope="module")
def service(shared_site):
    with Service(shared_site) as started:
        yield started


def run(*command, **variables):
    if not (INSTALLED / "installed").exists():
        unavailable("the clients are not installed: run `make clients`")
    variables |= {"NODE_PATH": str(INSTALLED / "node_modules"), "HAYSTACK_TELEMETRY_ENABLED": "False"}
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("with_*")), ids=lambda path: path.stem)
def test_a_quick_start(service, script):
    program = INSTALLED / "bin/python" if script.suffix == ".py" else "node"
    index = f"{service.index}-{script.stem.removeprefix('with_')}"
    run(program, script, SERVICE_URL=service.url, SERVICE_TOKEN=service.token, SERVICE_INDEX=index)


def test_elasticdump_in_both_directions(service, server, tmp_path):
    plain, draw, index = Plain(server, {}), Requests(0, True), f"{service.index}-dumped"
    sources, ours = {str(n): draw.source(n) for n in range(130)}, f"{service.url}/{index}"
    ours, back = ours.replace("://", f"://anyone:{service.token}@"), Plain(server, {})

    def dump(source, target, kind):
        run(INSTALLED / "node_modules/.bin/elasticdump", f"--input={source}", f"--output={target}", f"--type={kind}")

    try:
        plain.ask("PUT", "/_mapping", MAPPING)
        lines = [line for id, source in sources.items() for line in ({"index": {"_id": id}}, source)]
        plain.ask("POST", "/_bulk?refresh=true", ndjson(*lines))
        for source, target in [(plain.url, ours), (ours, back.url)]:
            dump(source, target, "mapping")
            dump(source, target, "data")
        back.ask("POST", "/_refresh")
        assert {hit["_id"]: hit["_source"] for hit in back.ask("GET", "/_search?size=200")["hits"]["hits"]} == sources
        assert list(back.ask("GET", "/_mapping").values()) == list(plain.ask("GET", "/_mapping").values())
        dump(ours, tmp_path / "all.json", "data")
        assert {json.loads(line)["_id"] for line in (tmp_path / "all.json").open()} == sources.keys()
    finally:
        plain.ask("DELETE", "")
        back.ask("DELETE", "")
        service.ask("DELETE", f"/{index}")


def test_the_official_client_and_its_helpers(service):
    client, index = service.client(), f"{service.index}-helpers"
    assert client.cluster.health(wait_for_status="yellow")["status"] == "green"
    client.indices.create(index=index)
    assert helpers.bulk(client, ({"_index": index, "_id": n, "n": n} for n in range(25))) == (25, [])
    helpers.bulk(client, [{"_op_type": "update", "_index": index, "_id": 3, "doc": {"foo": "bar"}}])
    client.update(index=index, id="4", doc={"foo": "baz"})
    assert [each["_source"].get("foo") for each in client.mget(index=index, ids=["3", "4"])["docs"]] == ["bar", "baz"]
    assert sorted(hit["_source"]["n"] for hit in helpers.scan(client, index=index, size=10)) == list(range(25))
    assert helpers.reindex(client, index, f"{index}-2", {"query": {"range": {"n": {"lt": 5}}}}) == (5, 0)
    assert client.count(index=f"{index}*", pretty=True)["count"] == 30
    found = client.search(index="_all", q="foo:bar")["hits"]["hits"]
    assert sorted(hit["_index"] for hit in found) == [index, f"{index}-2"]
    client.indices.delete(index=[index, f"{index}-2"])
    with pytest.raises(NotFoundError):
        client.get(index=index, id="3")


def test_the_official_dsl(service):
    class Article(dsl.Document):
        title = dsl.Text(analyzer="snowball", fields={"raw": dsl.Keyword()})
        body = dsl.Text(analyzer="snowball")
        tags = dsl.Keyword(multi=True)
        published = dsl.Date(default_timezone="UTC")
        lines = dsl.Integer()

        class Index:
            name, settings = f"{service.index}-blog", {"number_of_shards": 2}

    dsl.connections.add_connection("default", service.client())
    Article.init()
    Article.init()  # as each start of an application does
    for n, (title, tags) in enumerate([("Python", ["code"]), ("Python beta", ["code", "new"]), ("Pythons", ["zoo"])]):
        when = datetime(2024, 1 + n, 1, tzinfo=UTC)
        Article(meta={"id": n}, title=title, body="Long text", tags=tags, published=when, lines=n).save()
    Article.get(id=2).update(lines=9)
    assert [(each.lines, each.published.month) for each in Article.mget([2, 0])] == [(9, 3), (0, 1)]
    search = Article.search().query("match", title="python").exclude("match", title="beta").sort("-published")
    search.aggs.bucket("per_tag", "terms", field="tags").metric("max_lines", "max", field="lines")
    response = search.highlight("title").execute()
    assert [hit.meta.highlight.title[0] for hit in response] == ["<em>Pythons</em>", "<em>Python</em>"]
    assert [(tag.key, tag.max_lines.value) for tag in response.aggregations.per_tag.buckets] == [
        ("code", 0),
        ("zoo", 9),
    ]
    assert [hit.lines for hit in Article.search().sort("title.raw").extra(size=2).iterate()] == [0, 1, 9]
    assert sorted(hit.lines for hit in Article.search().extra(size=2).iterate()) == [0, 1, 9]
    assert Article.search().filter("term", tags="code").delete()["deleted"] == 2
    Article.get(id=2).delete()
    assert Article.search().count() == 0
    Article._index.delete()
