"""Where two stores, keys or records could be meant, no command guesses."""

import json
import shutil

import pytest
from conftest import Site
from samples import write
from service import Service

from cluspr_es import Document, UsageError, WrongKeyError


def texts(site):
    with site.open() as docs:
        return {document.id: document.text for document in docs.export()}


def test_a_name_in_two_stores_is_refused_until_one_is_chosen(site):
    folder, unnamed = write(site.folder / "w", {"a.txt": "apple", "b.txt": "lemon"}), {"CLUSPR_STORE": ""}
    site.run("index", folder, "--model", "none", env=unnamed)
    site.run("index", folder, "--model", "none")
    backup = site.folder / "backup.key"
    for command in (["keys", "export", backup], ["index", folder], ["delete", "w/a.txt", "--purge"], ["drop", "-y"]):
        refusal = site.run(*command, code=2, env=unnamed).stderr
        assert site.store in refusal and f"{site.name}.db" in refusal and "cluspr use" in refusal
    assert not backup.exists()
    site.run("use", site.folder / "typo.db", code=2, env=unnamed)
    site.run("use", site.store, env=unnamed)
    assert [row["store"] for row in site.json("list")["collections"] if row["in_use"]] == [site.store]
    site.run("keys", "export", backup, env=unnamed)
    site.run("delete", "w/a.txt", "--purge", env=unnamed)
    assert json.loads(backup.read_text())["id"] == site.json("status")["key"] and list(texts(site)) == ["w/b.txt"]
    site.run("drop", "--yes", env=unnamed)
    assert site.json("status", env=unnamed)["documents"] == 2  # the other one, which is now the only one


def test_whatever_writes_or_exports_names_its_store(local):
    folder = write(local.folder / "w", {"a.txt": "apple", "b.txt": "lemon"})
    local.run("index", folder, "--model", "none")
    commands = [["index", folder], ["delete", "w/a.txt"], ["compact"], ["cluster"], ["export"], ["verify", "--repair"]]
    commands += [["keys", "export"], ["keys", "export", local.folder / "key"], ["keys", "rotate"], ["keys", "protect"]]
    for command in [*commands, ["drop", "--yes", "--force"]]:
        done = local.run(*command, env={"CLUSPR_NEW_PASSPHRASE": "open sesame"})
        assert local.store in done.stdout + done.stderr, command


def test_a_key_opens_only_its_own_collection(site):
    """The holder of one collection's key puts a collection of their own in the place of another."""
    shared = Site(site.folder / "shared")
    shared.create().close()
    site.create().close()
    keys = {each.name: each.home / "keys" / f"{each.name}.key" for each in (shared, site)}
    new_home = site.folder / "new"
    for name, path in keys.items():
        site.run("keys", "import", path, "--collection", name, "--home", new_home)
    site.clear()
    site.create(home=site.folder / "theirs", key_file=keys[shared.name]).close()
    with pytest.raises(WrongKeyError, match="another collection"):
        site.open(home=new_home)
    site.run("index", "-", "--home", new_home, input='{"text": "private"}', code=5)


TABLES = {"customers.csv": "id,text\n1,Acme\n2,Bolt\n", "orders.csv": "ID,text\n1,screws\n2,nails\n3,glue\n"}
CUSTOMERS = {"1": "Acme", "2": "Bolt"}


def test_an_id_never_replaces_a_record_of_another_source(site):
    folder = write(site.folder / "tables", TABLES | {"parts.jsonl": '{"sku": 2, "text": "rivet"}\n'})
    site.run("index", folder / "customers.csv", "--model", "none")
    (folder / "customers.csv").rename(site.folder / "gone.csv")
    for arguments in ([folder / "orders.csv"], [folder / "parts.jsonl", "--id-field", "sku"]):
        refusal = site.run("index", *arguments, code=2).stderr
        assert "customers.csv" in refusal and "--force" in refusal and "folder" in refusal
    report = site.json("index", "-", input='{"id": 1, "text": "other"}\n{"id": 9, "text": "new"}\n', code=3)
    assert (report["added"], len(report["skipped"]), texts(site)) == (1, 1, CUSTOMERS | {"9": "new"})
    assert site.json("index", "-", input='{"id": 9, "text": "newer"}\n{"_id": "1", "text": "A"}')["updated"] == 2
    assert site.json("index", folder / "orders.csv", "--force")["updated"] == 2


@pytest.mark.parametrize("source", [None, "both"])
def test_two_tables_of_one_run_do_not_replace_each_other(local, source):
    folder = write(local.folder / "tables", TABLES)
    with local.create() as docs:
        with pytest.raises(UsageError, match="already belongs"):
            docs.index([folder / name for name in TABLES], source=source)
        assert docs.index(folder).added == 5


def test_a_table_of_the_same_name_elsewhere_is_another_table(local):
    first, second = (write(local.folder / name, {"data.csv": table}) / "data.csv" for name, table in TABLES.items())
    with local.create() as docs:
        docs.index(first)
        with pytest.raises(UsageError, match="already belongs"):
            docs.index(second)
        first.write_text("id,text\n1,Acme Ltd\n2,Bolt\n")
        assert docs.index(first).updated == 1


def test_an_equal_record_stays_with_its_first_source(local):
    folder = write(local.folder, {"a.csv": TABLES["customers.csv"], "b.csv": "id,text\n1,Acme\n"})
    with local.create() as docs:
        docs.index(folder / "a.csv")
        assert docs.index(folder / "b.csv").unchanged == 1
        assert docs.index(write(folder, {"b.csv": "id,text\n7,other\n"}) / "b.csv", delete=True).removed == 0


FILES = {"hr/pay.txt": "salaries", "tmp/x.txt": "scrap", "open.txt": "minutes"}


def test_a_source_remembers_its_exclusions(site):
    folder = write(site.folder / "w", FILES)
    site.run("index", folder, "--exclude", "hr", "--model", "none")
    site.run("index", folder, "--exclude", "tmp", "--delete")
    site.run("delete", "w/open.txt", "--purge")  # the source now holds nothing
    site.run("index", folder, "--forget-erasures")
    assert list(texts(site)) == ["w/open.txt"] and site.json("status")["exclusions"] == {"w": ["hr", "tmp"]}
    assert "They are: hr, tmp" in site.run("index", folder, "--include", "HR/", code=2).stderr
    site.run("index", folder, "--include", "tmp")
    site.run("index", folder)
    assert sorted(texts(site)) == ["w/open.txt", "w/tmp/x.txt"]


def test_exclusions_follow_a_folder_and_outlast_an_interrupted_run(local):
    def interrupt(*_):
        raise KeyboardInterrupt

    folder = write(local.folder / "w", FILES)
    with local.create() as docs:
        with pytest.raises(KeyboardInterrupt):
            docs.index(folder, exclude=["hr"], progress=interrupt)
        docs.index(folder)
        docs.index(folder, source="again")
        docs.index(shutil.move(folder, local.folder / "renamed"))
        docs.add([Document("control", "salaries")])
        assert [hit.id for hit in docs.search("salaries", all=True).hits] == ["control"]


def test_serving_a_mistyped_collection_says_that_it_is_new(site):
    other = Site(site.folder / "other")
    other.home = site.home
    other.create().close()
    with Service(site) as service:
        assert "is new and empty" in service.log.read_text() and other.name in service.log.read_text()
    assert "the collection is empty" in site.run("search", "lease").stdout
