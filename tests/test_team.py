"""Users of the service, what each may do, and the trail that they leave."""

import json
import re
import shutil
import sys
import urllib.request

import pytest
from conftest import Site
from corpus import documents, stored
from plaintext import ndjson
from service import Service
from test_secrecy import files, leaks

from cluspr_es.server import app

ANYONE, READ, WRITE, OWN = range(4)  # what a request needs: any user's token, a role in the collection, or to own it
EVERY = {"query": {"match_all": {}}}
ABSENT = {"query": {"term": {"_id": "absent"}}}
ON_ANY = {
    "GET /_search": (READ, None),
    "GET /_count": (READ, None),
    "PUT /_bulk": (WRITE, ndjson({"index": {"_id": "bulk"}}, {})),
    "GET /_msearch": (READ, ndjson({}, EVERY)),
    "GET /_mget": (READ, {"ids": ["d1"]}),
    **{f"GET /{name}": (READ, None) for name in ("_refresh", "_mapping", "_settings", "_alias")},
    "GET /_alias/{id}": (ANYONE, None),
}
ON_ONE = {
    "GET /_doc/{id}": (READ, None),
    "GET /_source/{id}": (READ, None),
    "PUT /_doc/{id}": (WRITE, {}),
    "POST /_doc": (WRITE, {}),
    "PUT /_create/{id}": (WRITE, {}),
    "POST /_update/{id}": (WRITE, {"doc": {"n": 1}}),
    "DELETE /_doc/{id}": (WRITE, None),
    "POST /_delete_by_query": (WRITE, ABSENT),
    "POST /_update_by_query": (WRITE, ABSENT),
    "POST /_pit": (READ, {"keep_alive": "1s"}),
    "PUT /_mapping": (WRITE, {}),
    "PUT /_settings": (WRITE, {"refresh_interval": "1s"}),
    **dict.fromkeys(["POST /_ui/search", "POST /_ui/topics"], (READ, {})),
    **dict.fromkeys(["POST /_ui/document", "POST /_ui/original"], (READ, {"id": "d1"})),
    "POST /_ui/export": (READ, {"search": {}, "format": "csv"}),
    "HEAD ": (READ, None),
    "GET ": (READ, None),
    "PUT ": (WRITE, {}),
    "DELETE ": (OWN, None),
}
ON_NONE = {
    "POST /_ui/session": None,
    **dict.fromkeys(["GET /", "GET /metrics", "GET /_cluster/health", "GET /_data_stream/{id}"], None),
    **{f"{method} /_search/scroll": {"scroll_id": "absent"} for method in ("GET", "DELETE")},
    **dict.fromkeys(["GET /_search/scroll/{id}", "DELETE /_search/scroll/{id}", "DELETE /_pit"], None),
}
ROUTES = (
    {route.replace(" ", " /{index}"): need for route, need in (ON_ANY | ON_ONE).items()}
    | {"GET /_cluster/health/{index}": (READ, None)}
    | {route: (ANYONE, body) for route, body in ON_NONE.items()}
)
UNNAMED = {route: body for route, (_, body) in ON_ANY.items()}
RIGHTS = {"other": ANYONE, "reader": READ, "writer": WRITE}


@pytest.fixture(scope="module")
def team(shared_site):
    """A service with two collections, and the tokens of its users."""
    other = f"{shared_site.name}-other"
    with shared_site.create(max_topics=2) as docs, shared_site.create(name=other, max_topics=2) as beside:
        docs.add(documents(12))
        tokens = {role: docs.add_user(role, role) for role in ("reader", "writer")}
        tokens |= {"removed": docs.add_user("removed", "writer"), "other": beside.add_user("writer", "writer")}
        with Service(shared_site, "--also", other) as service:
            assert ask(service, tokens["removed"], "GET /_count")[0] == 200
            docs.remove_user("removed")
            yield service, tokens | {"nobody": f"{docs.name}.guess", "owner": service.token}
        beside.drop()


def ask(service, token, route, body=None):
    method, path = route.replace("{index}", "@").replace("{id}", "d1").split(" ")
    return service.ask(method, path, body, authorization=f"Bearer {token}")


def is_denied(status, answer):
    """Where a request holds several, each has its own answer."""
    return status == 403 or "security_exception" in json.dumps(answer)


def test_every_route_is_in_the_table(local):
    with local.create() as docs:
        table = app.Service([docs], "token", "lexical", 1).table()
    assert {f"{how.split()[0]} {re.sub(r':[a-z]+', '', path)}" for how, path, _ in table} == {*ROUTES, *UNNAMED}


@pytest.mark.parametrize("who", ["nobody", "removed"])
def test_a_stranger_gets_nothing(team, who):
    service, tokens = team
    assert {ask(service, tokens[who], route)[0] for route in [*ROUTES, *UNNAMED]} == {401}


@pytest.mark.parametrize("who", RIGHTS)
def test_a_user_may_do_what_their_role_allows(team, who):
    service, tokens = team
    with service.site.open() as docs:
        docs.add(documents(12))
        before = docs.read(lambda searcher: searcher.commit)
        for route, (needs, body) in ROUTES.items():
            status, answer = ask(service, tokens[who], route, body)
            assert is_denied(status, answer) == (needs > RIGHTS[who]) and status < 500, (route, answer)
        assert (docs.read(lambda searcher: searcher.commit) == before) == (who != "writer")


def test_a_request_that_names_no_index_sees_only_the_users_own(team):
    service, tokens = team
    for route, body in (UNNAMED | dict.fromkeys(["GET /*/_search", "POST /_ui/session"])).items():
        answer = json.dumps(ask(service, tokens["other"], route, body)[1])
        assert f'"{service.index}"' not in answer and "soil " not in answer
    lines = ndjson({"index": {"_index": service.index}}, {}, {"index": {"_index": f"{service.index}-new"}}, {})
    assert [each["index"]["status"] for each in ask(service, tokens["other"], "POST /_bulk", lines)[1]["items"]] == [
        403
    ] * 2
    assert ask(service, tokens["reader"], f"GET /{service.index}-absent/_search")[0] == 403


def test_an_index_is_its_makers(team):
    service, tokens = team
    made = f"/{service.index}-made"
    assert ask(service, tokens["writer"], f"PUT {made}/_doc/a", {"text": "kept"})[0] == 201
    statuses = {who: ask(service, token, f"GET {made}/_doc/a")[0] for who, token in tokens.items()}
    assert statuses == {"owner": 200, "writer": 200, "reader": 403, "other": 403, "removed": 401, "nobody": 401}
    assert [ask(service, tokens["writer"], f"DELETE {made}")[0] for _ in range(2)] == [200, 404]
    assert ask(service, tokens["owner"], "DELETE /@")[0] == 403


def test_a_cursor_is_its_users(team):
    service, tokens = team
    scroll = {"scroll_id": ask(service, tokens["reader"], "GET /@/_search?scroll=1m&size=2")[1]["_scroll_id"]}
    point = {"id": ask(service, tokens["reader"], "POST /@/_pit?keep_alive=1m")[1]["id"]}
    uses = [("POST /_search/scroll", scroll), ("POST /_search", {"pit": point})]
    uses += [("DELETE /_search/scroll", scroll), ("DELETE /_pit", point)]
    for who, status in [("writer", 404), ("owner", 404), ("reader", 200), ("reader", 404)]:
        assert [ask(service, tokens[who], *use)[0] for use in uses] == [status] * 4


def test_a_collection_that_was_not_given_stays_hidden(site):
    hidden = f"{site.name}-hidden"
    with site.create(name=hidden, max_topics=2) as docs, Service(site) as service:
        docs.add(documents(3))
        token = docs.add_user("reader", "reader")
        assert [service.ask(method, f"/{hidden}")[0] for method in ("GET", "DELETE", "PUT")] == [404, 404, 400]
        assert service.ask("PUT", f"/{hidden}/_doc/a", {})[0] == 400
        assert list(service.ask("GET", "/_alias")[1]) == [site.name]
        assert ask(service, token, "GET /")[0] == 401 and docs.status().documents == 3
        docs.drop()


@pytest.mark.parametrize("rotated", [False, True])
def test_the_first_key_recovers_what_was_made(site, tmp_path, rotated):
    made, backup = f"{site.name}-made", tmp_path / "backup.key"
    with Service(site) as service:
        site.run("keys", "export", backup)
        assert service.ask("PUT", f"/{made}/_doc/a", {"text": "kept"})[0] == 201
        if rotated:
            with site.open() as docs:
                backup = shutil.copy(docs.rotate_key(), tmp_path)
            assert service.ask("GET", f"/{made}/_doc/a")[0] == 200
    shutil.rmtree(site.home)
    site.run("keys", "import", backup)
    with Service(site) as service:
        assert service.ask("GET", f"/{made}/_doc/a")[1]["_source"] == {"text": "kept"}
    shutil.rmtree(site.home)
    with site.open(name=made, key_file=backup) as docs:
        assert docs.get("a").text == "kept"
        docs.drop()


def test_a_passphrase_covers_each_copy_of_the_key(local):
    with local.create() as docs:
        docs.make_beside("made").close()
    local.run("keys", "protect", env={"CLUSPR_PASSPHRASE": "open sesame"})
    assert [bool(json.loads(path.read_text())["argon2id"]) for path in files(local.home / "keys")] == [True, True]


def test_users_by_the_command_on_two_edges(site, tmp_path):
    second = Site(tmp_path / "second", site.store)
    second.name = site.name
    second.folder.mkdir()
    with Service(site) as one:
        shutil.copytree(site.home / "keys", second.home / "keys")
        with Service(second) as two:
            added = site.json("users", "add", "zqxname", "--role", "writer")
            assert added == {"name": "zqxname", "role": "writer", "token": (token := added["token"])}
            assert site.json("users", "list") == {"users": [{"name": "zqxname", "role": "writer"}]}
            assert "already" in site.run("users", "add", "ZQXname", code=2).stderr
            assert "reader or writer" in site.run("users", "add", "b", "--role", "admin", code=2).stderr
            assert [ask(edge, token, "POST /@/_doc", {})[0] for edge in (one, two)] == [201, 201]
            site.run("keys", "rotate")
            assert ask(one, token, "GET /_count")[1]["count"] == 2
            shutil.copytree(site.home / "keys", second.home / "keys", dirs_exist_ok=True)
            site.run("users", "remove", "zqxname")
            assert [ask(edge, token, "GET /_count")[0] for edge in (one, two)] == [401, 401]
    held = [*(path.read_bytes() for path in files(site.home, second.home)), *stored(site).values()]
    assert leaks(held, [b"zqxname", token.partition(".")[2].encode()]) == set()


def test_the_trail(site):
    with site.create(max_topics=2) as docs:
        token = docs.add_user("clerk", "writer")
    with Service(site) as service:
        ask(service, token, "PUT /@/_doc/zqxid", {"text": "zqxword"})
        before = stored(site)
        for route in ["GET /@/_search?q=zqxword", "GET /@/_doc/zqxid", "GET /@/_search?scroll=1m", "DELETE /@"]:
            ask(service, token, route)
        assert stored(site) == before
        service.ask("POST", "/@/_delete_by_query", EVERY)
        metrics = urllib.request.Request(f"{service.url}/metrics", headers={"authorization": f"Bearer {token}"})
        figures = urllib.request.urlopen(metrics).read().decode()
        assert json.load(urllib.request.urlopen(f"{service.url}/health")) == {"status": "ok"}
    assert 'cluspr_requests_total{route="GET /{index}/_search",status="200"} 2.0' in figures
    assert not [word for word in ("zqx", "clerk", site.name) if word in figures]
    entries = list(map(json.loads, site.run("audit", "--json").stdout.splitlines()))
    assert [(each["user"], each["action"], each["ids"]) for each in entries] == [
        *(("clerk", action, ["zqxid"]) for action in ("index", "search", "open", "export")),
        ("clerk", "denied", []),
        ("owner", "delete by query", ["zqxid"]),
    ]
    assert "zqxword" in site.run("audit", "--user", "clerk").stdout
    assert site.run("audit", "--since", "2999-01-01").stdout == ""
    [path] = files(site.home / "audit")
    assert leaks([path.read_bytes()], [b"zqx", b"clerk"]) == set()
    site.run("keys", "rotate")
    lines = path.read_bytes().split(b"\n")
    path.write_bytes(b"\n".join(lines[:2] + lines[3:]))
    cut = site.run("audit", code=None)
    assert cut.returncode and "removed" in cut.stderr and len(cut.stdout.splitlines()) == 5


def test_nothing_is_shown_or_changed_that_the_trail_cannot_note(local):
    with Service(local) as service:
        (local.home / "audit").write_text("in the way")
        assert [service.ask(*use)[0] for use in [("PUT", "/@/_doc/a", {}), ("GET", "/_search")]] == [503, 503]
    assert local.json("status")["documents"] == 0


def test_a_passphrase_from_a_command(local):
    def printing(code):
        return {"CLUSPR_PASSPHRASE_COMMAND": f'"{sys.executable}" -c "{code}"'}

    with Service(local, env=printing("print('open sesame')")) as service:
        assert service.ask("PUT", "/made/_doc/a", {})[0] == 201
    assert all(json.loads(path.read_text())["argon2id"] for path in files(local.home / "keys"))
    assert local.json("status", "--collection", "made", env={"CLUSPR_PASSPHRASE": "open sesame"})["documents"] == 1
    for code, cause in [("print('no')", "Wrong passphrase"), ("exit(3)", "exit code 3"), ("", "printed nothing")]:
        assert cause in local.run("status", env=printing(code), code=5).stderr
