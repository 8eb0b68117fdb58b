"""Whatever destroys is exact, shows what it will take, and stays done."""

import json
import os
import pty
import random
import shutil
import subprocess
from datetime import datetime, timedelta, timezone
from fractions import Fraction
from operator import eq, ge, gt, le, lt

import pytest
from conftest import CLUSPR
from samples import mail, mbox, write

from cluspr_es import Document, QueryError

PEOPLE = [Document("both", "Ada Quill"), Document("first", "Ada Reed", "Minutes"), Document("last", "Bo Quill")]


def ids(docs):
    return {document.id for document in docs.export()}


def removed(docs, query):
    """What a real deletion takes. It is then put back."""
    before = list(docs.export())
    docs.delete(query=query)
    left = ids(docs)
    docs.add(before)
    return {document.id for document in before} - left


def test_several_bare_words_delete_nothing(site):
    with site.create() as docs:
        docs.add(PEOPLE)
        for query in ("Ada Quill", "(ada quill) AND id:*", "+ada quill", '"ada" quill', "title:(minutes x)", "the bo"):
            with pytest.raises(QueryError, match="AND or OR"):
                docs.delete(query=query)
        assert "ambiguous" in site.run("delete", "--query", "Ada Quill", code=2).stderr
        clear = {"ada AND quill": "both", '"ada quill"': "both", "ada -quill": "first", "reed OR bo": "first last"}
        for query, expected in clear.items():
            assert removed(docs, query) == set(expected.split())


def test_a_dry_run_lists_the_ids(local):
    folder = write(local.folder / "w", {"a.txt": "apple", "b.txt": "apple pie", "c.txt": "lemon"})
    local.run("index", folder, "--model", "none")
    assert local.json("delete", "--query", "apple", "--dry-run")["ids"] == ["w/a.txt", "w/b.txt"]
    assert "w/a.txt" in local.run("delete", "--query", "apple", "--dry-run").stdout
    (folder / "c.txt").unlink()
    assert local.json("index", folder, "--delete", "--dry-run")["ids"] == ["w/c.txt"]


@pytest.mark.parametrize(("answer", "left"), [("n", {"both", "first", "last", "late"}), ("y", {"last", "late"})])
def test_a_terminal_asks_first_and_takes_only_what_it_showed(local, answer, left):
    keyboard, terminal = pty.openpty()
    command = [CLUSPR, "delete", "--query", "ada"]
    with local.create() as docs:
        docs.add(PEOPLE)
        with subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE, env=local.environment()) as process:
            asked = b""
            while not asked.endswith(b"[y/N] ") and (more := process.stderr.read1()):
                asked += more
            docs.add([Document("late", "Ada")])
            os.write(keyboard, f"{answer}\n".encode())
        assert b"2 documents" in asked and b"first  Minutes" in asked and ids(docs) == left
    os.close(keyboard)
    os.close(terminal)


def test_an_id_that_is_not_text_names_no_document(site):
    with site.create() as docs:
        docs.add([Document("caf?.txt", "a"), Document("caf\ufffd.txt", "b")])
        report = docs.delete(["caf\udce9.txt"])
        assert (report.removed, len(report.skipped), docs.get_many(["caf\udce9.txt"])) == (0, 1, [None])
    assert site.json("delete", "caf\udce9.txt", code=3)["removed"] == 0


ARCHIVE = {
    "gone.txt": "walrus",
    "kept.txt": "otter",
    "box.mbox": mbox(mail("One", "walrus"), mail("Two", "otter")),
    "rows.csv": "id,text\n1,walrus\n2,otter\n",
}


def test_a_purged_document_stays_out_until_it_is_forgotten(site):
    folder = write(site.folder / "w", ARCHIVE)
    site.run("index", folder, "--model", "none")
    exported = site.run("export").stdout
    site.run("delete", "--query", "walrus", "--purge")
    assert site.json("index", folder)["added"] == 0
    write(folder, {"gone.txt": "walrus, edited"})
    with site.open() as docs:
        docs.rotate_key()
        docs.compact()
        for _ in range(2):
            assert docs.index(folder, delete=True).erased == 3
        assert docs.count("walrus") == 0 and docs.verify().damage == []
    assert site.json("index", "-", input=exported)["erased"] == 3
    assert "3 documents purged earlier" in site.run("index", folder).stdout
    assert site.json("index", folder, "--forget-erasures")["added"] == 3
    site.run("delete", "w/gone.txt")
    assert (report := site.json("index", folder))["added"] == 1 and report["erased"] == 0


def test_a_later_purge_and_a_moved_folder_let_nothing_back(local):
    folder = write(local.folder / "w", ARCHIVE)
    with local.create() as docs:
        docs.index(folder)
        for hit in docs.search("walrus", all=True).hits:
            docs.delete([hit.id])
        docs.compact()
        docs.delete(purge=True)
        docs.index(shutil.copytree(folder, local.folder / "copy"))
        assert (docs.count("walrus"), docs.count("otter")) == (0, 6)


def test_an_erasure_bars_no_other_document(local):
    folder = write(local.folder, {"a.csv": "id,text\n1,walrus\n", "b.csv": "id,text\n1,otter\n"})
    with local.create() as docs:
        docs.index(folder / "a.csv")
        docs.add([Document("mine", "walrus")])
        docs.delete(query="walrus", purge=True)
        assert (docs.index(folder / "a.csv").erased, docs.index(folder / "b.csv").added) == (1, 1)
        assert docs.add([Document("mine", "walrus")]).added == 1  # a program that adds it means it


def holding(site, values):
    docs = site.create()
    docs.add([Document(str(value), fields={"v": value}) for value in values])
    return docs


def test_large_numbers_are_compared_exactly(site):
    big = 2**63 - 1
    with holding(site, [5, 90, 1767225600000000, big - 1, big, 1e100]) as docs:
        assert removed(docs, "v:[1700000000000000 TO 1800000000000000]") == {"1767225600000000"}
        assert removed(docs, "v:>1700000000000000") == {"1767225600000000", str(big - 1), str(big), "1e+100"}
        assert removed(docs, f"v:>={big}") == {str(big), "1e+100"}
        assert removed(docs, f"v:{big - 1}") == {str(big - 1)}
        assert removed(docs, "v:>=1e100") == {"1e+100"}


def test_a_bound_that_fits_no_value_is_understood_or_refused(site):
    with holding(site, ["2025-12-31", "2026-06-01", "unknown"]) as docs:
        for query in ("v:<now-1y", "v:<yesterday", "v:<2026-13-01", "v:<01/02/2026", "v:<5", "v:[a TO z]", "v:now"):
            with pytest.raises(QueryError, match="2024-12-31"):
                docs.delete(query=query)
        assert removed(docs, "v:<2026-1-5") == {"2025-12-31"}
        assert removed(docs, "v.keyword:[a TO z]") == removed(docs, "v:unknown") == {"unknown"}


def test_a_quoted_number_keeps_its_spelling(site):
    with holding(site, ["1.1", "1.10", "1.10.2", "007", "7", 2.5]) as docs:
        for value in ("1.1", "1.10", "007", "7"):
            assert removed(docs, f'v:"{value}"') == {value}
        assert removed(docs, 'v:"2.50"') == {"2.5"}  # a JSON number has no spelling
        assert removed(docs, "v:[1.1 TO 1.1]") == {"1.1", "1.10"}
        with pytest.raises(QueryError, match="not as written"):
            docs.delete(query="v:1.10")


def random_number(rng):
    near = rng.choice([0, 7, 2000, 10**9, 2**53, 2**63, 10**30, 10**320]) * rng.choice([1, -1])
    return rng.choice([near + rng.randint(-2, 2)] * 3 + [rng.randint(-9, 9) / 4, float(f"1e{rng.randint(-30, 300)}")])


def random_moment(rng):
    zone = timezone(timedelta(minutes=rng.choice([-420, 0, 330, 780])))
    return datetime(2024, 2, 28, tzinfo=zone) + timedelta(hours=rng.randrange(72))


def random_value(rng):
    """As it is stored, and what it means."""
    number, moment = random_number(rng), random_moment(rng)
    exact, text = Fraction(str(number)), rng.choice(["unknown", "n/a", "zebra"])
    return rng.choice([(number, exact), (str(number), exact), (moment.isoformat(), moment), (text, text)])


def random_bound(rng):
    """As it is typed, what it means, and what of a value it is compared with."""
    number, moment = random_number(rng), random_moment(rng)

    def of(kind, part=lambda value: value):
        return lambda value: part(value) if isinstance(value, kind) else None

    return rng.choice(
        [
            *[(str(number), Fraction(str(number)), of(Fraction))] * 3,
            (moment.isoformat(), moment, of(datetime)),
            (f"{moment.year}-{moment.month}-{moment.day}", moment.date(), of(datetime, datetime.date)),
            (rng.choice(["now-1d", "zebra", "2024-02-31"]), "zebra", of(str)),
        ]
    )


def test_deleting_by_a_mixed_field_equals_a_plain_reference_or_is_refused(site):
    rng = random.Random(0)
    values = {f"d{at}": [random_value(rng) for _ in range(rng.choice([1, 1, 2]))] for at in range(150)}
    made = [Document(id, fields={"v": [stored for stored, _ in each]}) for id, each in values.items()]
    answered = 0
    with site.create(max_topics=2) as docs:
        docs.add(made)
        for turn in range(400):
            typed, bound, comparable = random_bound(rng)
            sign, compare = rng.choice([("", eq), ("<", lt), ("<=", le), (">", gt), (">=", ge)])
            found = {id: [comparable(meant) for _, meant in each] for id, each in values.items()}
            expected = {
                id for id, each in found.items() if any(one is not None and compare(one, bound) for one in each)
            }
            if not sign and typed != "zebra" and bound == "zebra":
                expected = set()
            query = f"v:{sign}{typed}"
            try:
                taken = set(docs.delete(query=query, dry_run=True).ids) if turn % 20 else removed(docs, query)
            except QueryError:
                assert len(ids(docs)) == len(made)
            else:
                assert taken == expected, (query, json.dumps([values[id][0][0] for id in taken ^ expected]))
                answered += 1
    assert answered > 280
