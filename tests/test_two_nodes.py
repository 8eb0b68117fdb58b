"""A cluster of two real nodes, with replicas and a sharded central index."""

import pytest
from conftest import Site, unavailable
from corpus import documents, ranking
from opensearch import Node, call, free_port, installation


@pytest.fixture
def nodes():
    if not (prefix := installation()):
        unavailable("no OpenSearch: install micromamba")
    ports = [free_port(), free_port()]
    cluster = {
        "discovery.seed_hosts": [f"127.0.0.1:{port}" for port in ports],
        "cluster.initial_cluster_manager_nodes": [f"node-{ports[0]}"],
    }
    pair = [Node(prefix, "512m", cluster | {"transport.port": port, "node.name": f"node-{port}"}) for port in ports]
    try:
        for node in [node.start(wait=False) for node in pair]:
            node.wait()
        call(f"{pair[0].url}/_cluster/health?wait_for_nodes=2&timeout=100s")
        yield pair
    finally:
        for node in pair:
            node.remove()


def test_searches_go_on_when_either_node_stops(nodes, tmp_path):
    site = Site(tmp_path, ",".join(node.url for node in nodes))
    queries = ("violin concert", "invoice onlyd7", '"the harbour"')
    with site.create(shards=3, max_topics=4) as docs:
        docs.add(documents(3000))
        expected = [ranking(docs, query) for query in queries]
    assert all(expected)
    for stopped, running in (nodes[::-1], nodes):
        call(f"{running.url}/_cluster/health?wait_for_status=green&wait_for_nodes=2&timeout=100s")
        shards = call(f"{running.url}/_cat/shards/{site.name}-central?format=json")
        assert sorted(shard["prirep"] for shard in shards if shard["state"] == "STARTED") == [*"ppprrr"]
        with site.open(cache_mb=0) as before:
            stopped.kill()
            assert [ranking(before, query) for query in queries] == expected
        with site.open() as after:
            assert [ranking(after, query) for query in queries] == expected
            assert not after.verify().damage
        if stopped is nodes[1]:
            stopped.start()
