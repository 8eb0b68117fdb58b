"""The main job through the installed command, and the manual's account of it."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
from conftest import Site

from cluspr_es.cli import app
from cluspr_es.text.analysis import Analyzer

ROOT = Path(__file__).parent.parent
NOTES = ROOT / "examples/notes"


@pytest.fixture(scope="module")
def notes(shared_site):
    shared_site.first = shared_site.run("index", NOTES, "--json")
    return shared_site


def test_the_first_run_says_where_the_key_is_and_to_back_it_up(notes):
    report = json.loads(notes.first.stdout)
    assert (report["added"], report["skipped"], report["reclustered"]) == (24, [], True)
    assert str(notes.home / "keys") in notes.first.stderr
    assert "Back it up" in notes.first.stderr


def test_each_topic_has_its_own_index_and_an_abstract_of_real_words(notes):
    topics, status = notes.json("topics")["topics"], notes.json("status")
    assert notes.raw().indices() == ["central", *(f"topic-{topic['id']:02}" for topic in topics)]
    assert (status["documents"], status["topics"], status["format"]) == (24, len(topics), 2)
    assert status["tokens"] == sum(topic["tokens"] for topic in topics)
    written = set(re.findall("[a-z]+", " ".join(path.read_text() for path in NOTES.glob("*/*")).lower()))
    assert len(topics) > 2
    for topic in topics:
        assert topic["abstract"]
        assert set(topic["abstract"]) <= written - Analyzer().stop_words


def test_one_topic_lists_its_words_and_documents(notes):
    [topic] = notes.json("topics", 0)["topics"]
    assert topic["documents"]
    assert topic["hits"][0]["id"] in notes.run("topics", 0).stdout
    assert "no topic 99" in notes.run("topics", 99, code=2).stderr


def test_a_synonym_finds_documents_that_lack_the_word(notes):
    assert notes.ids("automobile") == []
    shown = notes.run("search", "automobile", "--explain").stdout
    assert "company-cars.md" in shown
    assert "_car_" in shown
    assert re.search(r"Words added: .*\bcars?\b.*Topics searched: .*Topics skipped: \d.*Pages read: \d", shown, re.S)


def test_search_json_has_the_documented_shape(notes):
    found = notes.json("search", "deposit", "--all")
    assert found.keys() >= {"query", "query_id", "total", "took_ms", "pages_read", "topics", "hits"}
    assert (found["total"], len(found["topics"]["searched"])) == (1, 1)
    assert found["hits"][0].keys() >= {"id", "score", "title", "snippet", "fields"}
    assert found["hits"][0]["title"] == "Warehouse lease"


def test_a_query_may_start_with_a_minus_but_an_unknown_option_is_an_error(notes):
    assert len(notes.ids("-shop landlord")) == 2
    assert "--limt" in notes.run("search", "rent", "--limt", "3", code=2).stderr
    assert "^" in notes.run("search", "a AND", code=2).stderr


def test_a_batch_of_queries_is_plain_words(notes, tmp_path):
    (tmp_path / "q.jsonl").write_text('{"_id": "a", "text": "(deposit"}\n\n{"_id": "b", "text": "-mechanic"}\n')
    lines = map(json.loads, notes.run("search", "--queries", tmp_path / "q.jsonl").stdout.splitlines())
    assert [(line["query_id"], line["hits"][0]["id"].rpartition("/")[2]) for line in lines] == [
        ("a", "warehouse-lease.md"),
        ("b", "van-service.md"),
    ]


def test_get(notes):
    assert notes.json("get", "notes/records/audit.md")["text"] == (NOTES / "records/audit.md").read_text()
    assert "no document" in notes.run("get", "nothing", code=2).stderr


def test_both_stores_give_identical_hits(remote, tmp_path):
    results = []
    for site in (remote, Site(tmp_path / "embedded")):
        site.run("index", NOTES)
        results.append([site.json("search", query)["hits"] for query in ("rent deposit", "automobile repair")])
    assert results[0] == results[1]
    assert all(results[0])


def test_text_cannot_steer_the_terminal(local):
    hostile = "needle \x1b]0;title\x07 \x9b31m \u202e"
    record = {"_id": hostile, "title": hostile, "text": hostile, "note": hostile}
    local.run("index", "-", "--model", "none", input=json.dumps(record))
    for arguments in (["search", "needle"], ["get", hostile], ["export"], ["search", "needle", "--json"]):
        shown = local.run(*arguments).stdout
        assert "needle" in shown
        assert not re.search("[\x1b\x07\x9b\u202e]", shown)
    assert json.loads(local.run("export").stdout) == record


def commands(group, path=()):
    for name, command in group.commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


def test_every_command_and_option_has_help_and_is_in_the_manual():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    for path, command in commands(typer.main.get_command(app)):
        assert command.help
        assert f"cluspr {' '.join(path)}" in manual
        for option in command.params:
            assert option.help, (path, option.name)
            assert not option.opts[0].startswith("--") or re.search(rf"{option.opts[0]}\b", manual), option.opts


def test_the_links_in_the_manual_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_version_is_the_packages(local):
    assert local.run("--version").stdout == f"cluspr {version('cluspr-es')}\n"
