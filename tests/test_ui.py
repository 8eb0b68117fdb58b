"""The search page in headless Chromium, on mail whose right answers follow from how it is made."""

import csv
import json
import threading
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage

import pytest
from browser import Page, chromium
from corpus import documents
from proxies import meddling
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from service import TOKEN, Service

from cluspr_es import Document

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script></p><b>&amp;'
ARABIC = "Excel هو البرنامج الذي نستعمله في Zanzibar كل يوم"
SENDERS = ["accounts@example.com", "fleet@example.com", "legal@example.org"]
FILLER = "Nothing of note was written on this line of the minutes.\n"
LONG = f"A quokka here.\n{FILLER * 4000}The quokka ate\nthe walnut.\n{FILLER * 4000}One more quokka.\n"
MAILS = {
    f"mail/{n}.eml": {
        "text": each.text + ["", " automobile", " car"][n % 5 % 3],
        "from": SENDERS[n % 3],
        "date": datetime(2024, 1, 1, 9, tzinfo=UTC) + timedelta(days=5 * n),
        "subject": f"Report {n}",
    }
    for n, each in enumerate(documents(120))
}
ODD = {
    "mail/hidden.eml": {"text": "Nothing to see.", "cc": "ombudsman@example.net"},
    "mail/titled.eml": {"text": "See the subject.", "subject": "For the ombudsman"},
    "mail/OmbudsmanNotes.eml": {"text": "See the name of the file."},
    "mail/long.eml": {"text": LONG, "to": "board@example.com, staff@example.com", "subject": "Minutes"},
    "mail/arabic.eml": {"text": f"Dear all,\n\n{ARABIC}\n\nRegards"},
    "mail/first.eml": {"text": "The wombat is late.", "message-id": "<1@example.com>"},
    "mail/reply.eml": {"text": "Which wombat do you mean?", "in-reply-to": "<1@example.com>"},
}


def ids_of(test):
    return {id for id, mail in MAILS.items() if test(mail)}


def write_mail(path, text, **headers):
    message = EmailMessage()
    for name, value in ({"from": "desk@example.com", "subject": "A note"} | headers).items():
        message[name] = value
    message.set_content(text)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(message.as_bytes())


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def service(shared_site):
    for id, mail in (MAILS | ODD).items():
        write_mail(shared_site.folder / id, **mail)
    other = {"name": f"{shared_site.name}-other", "max_topics": 2}
    with shared_site.create(model=None, max_topics=4) as docs, shared_site.create(**other) as beside:
        docs.keep_originals()
        docs.index(shared_site.folder / "mail")
        beside.add([Document(MARKUP, f"😀 {MARKUP} zebra {'x' * 100}", MARKUP, {MARKUP: [MARKUP], "from": MARKUP})])
        beside.add(
            [Document("b", "zebra", fields={"from": "b", "size": 5}), Document("c", "zebra", fields={"size": 9})]
        )
        tokens = {role: docs.add_user(role, role) for role in ("reader", "writer")}
        with Service(shared_site, "--also", beside.name, model=docs.status().model) as started:
            started.tokens = tokens
            yield started
        beside.drop()


@pytest.fixture
def page(browser, service):
    """At the address that `serve` prints."""
    opened = Page(browser, service.url).sign_in(TOKEN)
    yield opened
    assert [each for each in browser.get_log("browser") if each["source"] != "network"] == []


def hits(page):
    return page.each(".hit", "it.dataset.key.slice(4)")


def is_in_sight(page, selector):
    box = "it.getBoundingClientRect()"
    return page.each(selector, f"it.contains(document.elementFromPoint({box}.x + 4, {box}.y + 6))") == [True]


def test_one_senders_mail_in_a_range_of_dates(page, tmp_path):
    page.click(".facet label", SENDERS[0])
    assert page.texts("#total") == ["40 documents"]
    page.click(".bars button", "Mar 2024")
    wanted = ids_of(lambda mail: mail["from"] == SENDERS[0] and mail["date"].strftime("%Y-%m") == "2024-03")
    assert set(hits(page)) == wanted == {"mail/12.eml", "mail/15.eml", "mail/18.eml"}
    assert page.texts(".hit .sender") == [SENDERS[0]] * 3
    assert page.texts(".hit time") == ["31 Mar 2024", "16 Mar 2024", "1 Mar 2024"]
    Select(page.wait("#sort")).select_by_visible_text("Date, oldest first")
    page.until(lambda: hits(page) == sorted(wanted))
    with page.download(tmp_path, "#exports button", "CSV").open(encoding="utf-8-sig") as table:
        assert {row["_id"] for row in csv.DictReader(table)} == wanted
    page.click(".facet label", SENDERS[1])
    assert page.texts("#total") == ["5 documents"]
    page.click(".chip", SENDERS[0])
    page.click(".chip", "Date")
    page.click(".chip", SENDERS[1])
    page.click(".facet button", f"Leave out {SENDERS[1]}")
    assert page.texts("#total") == [f"{80 + len(ODD)} documents"]


def test_own_and_related_words_are_counted_apart(page):
    page.click(".facet label", SENDERS[2])
    page.search("automobile")
    own, related = (
        ids_of(lambda mail, word=word: mail["from"] == SENDERS[2] and mail["text"].endswith(word))
        for word in (" automobile", " car")
    )
    assert page.texts("#total, #related") == [f"{len(own)} documents", f"{len(related)} more"]
    assert set(page.each(".hit:has(.tag)", "it.dataset.key.slice(4)")) == set(hits(page)) - own != set()
    page.click("#summary button", "Leave those out")
    assert set(hits(page)) == own and not page.texts("#related")


def test_every_hit_shows_its_reason(page):
    page.click("#modes label", "My words")
    page.search("ombudsman")
    assert page.each(".hit", "it.querySelector('mark').textContent.toLowerCase()") == ["ombudsman"] * 3
    assert sorted(page.texts(".reason")) == ["Cc: ombudsman@example.net", "Path: Ombudsman Notes"]


def test_a_long_document_opens_at_its_passage(page):
    def line():
        return page.run("return document.querySelector('.current').previousSibling.data.split('\\n').at(-1)")

    page.search("quokka walnut")
    page.click(".hit .title", "Minutes")
    assert line() == "The " and is_in_sight(page, ".current") and len(page.texts("#text")[0]) < len(LONG) / 3
    assert page.texts("#sheet > dl > *")[:4] == [
        "From",
        "desk@example.com",
        "To",
        "board@example.com, staff@example.com",
    ]
    for way, before in [("next", "the "), ("next", "One more "), ("next", "A "), ("previous", "One more ")]:
        page.click(f"#{way}-match")
        assert line() == before and is_in_sight(page, ".current")
    page.search('"quokka ate the walnut"')
    page.click(".hit .title")
    page.click("#next-match")
    assert page.each("#text mark", "it.textContent") == ["quokka ate\n", "the walnut"]
    assert page.texts("#place") == ["Match 1 of 1 on page 3"]
    page.click(".pager button", "Later")
    assert not page.texts("#text mark")


def test_no_hits_says_what_emptied_it(page):
    page.search("nobody@example.com")
    page.wait("#summary", "Nothing matches nobody@example.com")
    page.wait("#summary button", "a part of the address")
    page.click("#modes label", "My words")
    page.search("wombatt")
    page.click("#summary p button", "wombat")
    assert page.texts("#total") == ["2 documents"]
    page.search("")
    page.click(".facet label", SENDERS[0])
    page.search("wombat")
    page.wait("#summary", f"2 documents match wombat, but from:{SENDERS[0]} leaves none")
    page.click("#summary button", "Remove the filter")
    assert page.texts("#total") == ["2 documents"]
    page.search("Re:wombat")
    page.wait("#progress", "Unknown field")
    page.click("#progress button", "just the words")
    assert page.texts("#total") == ["2 documents"]


@pytest.mark.parametrize("width", [1366, 360])
def test_topics_lead_to_their_documents(page, service, width, tmp_path):
    with service.site.open() as docs:
        largest = max(docs.topics(), key=lambda topic: topic.documents)
        typical = docs.typical(largest.id, 1)[0]
    page.look(width)
    assert min(page.each("#map bdi", "it.getBoundingClientRect().height")) >= 13
    page.click("#map button", "\n".join(largest.abstract[:3]))
    assert page.texts("#total") == [f"{largest.documents} documents"] and hits(page)[0] == typical.id
    service.site.run("topics", "--html", tmp_path / "map.html")
    page.browser.get((tmp_path / "map.html").as_uri())
    assert min(page.each("nav bdi", "it.getBoundingClientRect().height")) >= 13
    page.click("nav a", "\n".join(largest.abstract[:3]))
    page.click(":target summary", typical.title)
    assert page.texts(":target p") == [MAILS[typical.id]["text"]]


def test_each_paragraph_has_its_own_direction(page):
    page.search("zanzibar")
    page.click(".hit .title")
    blocks = page.each("#text p", "[getComputedStyle(it).direction, it.textContent.trim()]")
    assert blocks == [["ltr", "Dear all,"], ["rtl", ARABIC], ["ltr", "Regards"]]


def test_threads_likeness_and_the_original(page, service, tmp_path):
    page.search("wombat")
    assert len(hits(page)) == 1
    page.click(".hit summary", "1 more")
    page.until(lambda: sorted(hits(page)) == ["mail/first.eml", "mail/reply.eml"])
    page.search("late")
    page.click(".hit .title")
    saved = page.download(tmp_path, "#actions button", "Download original")
    assert (saved.name, saved.read_bytes()) == ("first.eml", (service.site.folder / "mail/first.eml").read_bytes())
    page.click("#actions button", "Conversation")
    assert hits(page) == ["mail/first.eml", "mail/reply.eml"]
    page.click(".hit .title")
    page.click("#actions button", "Similar")
    assert hits(page)[0] == "mail/reply.eml" and "mail/first.eml" not in hits(page)
    noted = [json.loads(line) for line in service.site.run("audit", "--json").stdout.splitlines()]
    assert [each["ids"] for each in noted if each["action"] == "download"] == [["mail/first.eml"]]


def test_the_form_writes_the_syntax(page):
    page.click("[data-opens=builder]")
    for name, text in {"all": "violin", "any": "piano, flute", "none": "NOT choir", "start": "tem"}.items():
        page.wait(f"#builder [name={name}]").send_keys(text)
    page.click("#builder button", "Search")
    words = {id: set(mail["text"].split()) for id, mail in MAILS.items()}
    wanted = {id for id, own in words.items() if {"violin", "tempo"} <= own and own & {"piano", "flute"}}
    assert set(hits(page)) == {id for id in wanted if "choir" not in words[id]} != set()


def test_by_keyboard_alone(page, service):
    def focused():
        return page.run("return document.activeElement.dataset.key ?? document.activeElement.id")

    page.press("report", Keys.ENTER)
    page.settle()
    first = hits(page)
    page.press(Keys.TAB, Keys.TAB, "j", "j", Keys.ENTER)
    page.wait("#title", MAILS[first[1]]["subject"])
    page.press("j")
    page.until(lambda: page.texts("#title") == [MAILS[first[2]]["subject"]])
    page.press(Keys.ESCAPE)
    page.until(lambda: focused() == f"hit {first[2]}")
    page.press("f")
    while not focused().startswith("is from"):
        page.press(Keys.TAB)
    box = focused()
    page.press(Keys.SPACE)
    page.wait("#total", "40 documents")
    page.until(lambda: focused() == box)
    page.wait("#pages button", "Next").send_keys(Keys.ENTER)
    page.wait("#pages", "Hits 21–40")
    page.browser.back()
    page.browser.back()
    page.until(lambda: hits(page) == first)
    requested = page.run("return performance.getEntriesByType('resource').map(each => each.name)")
    assert requested and all(url.startswith(f"{service.url}/") and "?" not in url for url in requested)
    assert page.browser.current_url == f"{service.url}/ui"


def test_another_collection_whose_markup_stays_text(page, service):
    Select(page.wait("#collection")).select_by_visible_text(f"{service.index}-other")
    page.wait("#summary", "3 documents")
    page.search("zebra")
    Select(page.wait("#filters select")).select_by_visible_text("Size")
    page.settle()
    page.wait("[aria-label=Size] input").send_keys("6", Keys.ENTER)
    page.until(lambda: hits(page) == ["c"])
    page.click(".chip", "Size")
    page.click(".facet label", MARKUP)
    page.look(360)
    assert page.texts("mark") == ["zebra"] and page.run("return document.documentElement.scrollWidth") == 360
    page.click(".hit .title", MARKUP)
    assert page.texts("#title") == [MARKUP] and page.texts("#sheet > dl > *") == ["From", *[MARKUP] * 3]
    assert page.each("#sheet", "it.scrollWidth") == [360] and MARKUP in page.texts("#text")[0]
    assert page.run("return document.querySelector('main :is(img, script)')") is None and page.browser.title == "cluspr"
    assert "TrustedHTML" in page.run("try { text.innerHTML = 'a' } catch (e) { return e.message }")
    assert [each["source"] for each in page.browser.get_log("browser")] == ["security"]


@pytest.mark.parametrize(("width", "scheme"), [(1366, "light"), (360, "dark")])
def test_axe_finds_nothing(page, width, scheme):
    page.look(width, scheme=scheme)
    assert page.violations() == []
    page.search("wombat automobile")
    for control in ["#modes label", "[data-opens=help]", "#help button", ".hit .title", "#show-filters"]:
        if width < 600 and control == "#show-filters":
            page.click("#back")
        page.click(control)
        assert page.violations() == []


def test_roles_and_signing_out(browser, service):
    page = Page(browser, service.url)
    page.wait("#token").send_keys("wrong", Keys.ENTER)
    page.wait("#refusal", "The token is wrong.")
    with service.site.open() as docs:
        docs.add([Document("spare", "numbat")])
        for role, actions in [("reader", ["Similar"]), ("writer", ["Similar", "Delete"])]:
            page.sign_in(service.tokens[role]).search("numbat")
            page.click(".hit .title")
            assert page.texts("#actions button") == actions and page.each("#collection", "it.length") == [1]
            if role == "writer":
                page.wait("#actions button", "Delete").click()
                browser.switch_to.alert.accept()
                page.wait("#summary", "No hits.")
                assert docs.get_many(["spare"]) == [None]
            page.wait("#sign-out").click()
            page.wait("#token")
            browser.back()
            page.wait("#token")
            assert "numbat" not in browser.page_source + page.run("return JSON.stringify([history.state, query.value])")
            assert page.run("return sessionStorage.length") == 0
        page.sign_in(service.tokens["reader"])
        docs.remove_user("reader")
    page.ask("violin")
    page.wait("#refusal", "no longer valid")


@pytest.mark.parametrize(("fault", "message"), [("refuses", "does not permit"), ("hangs", "")])
def test_a_store_that_fails(browser, remote, fault, message):
    working, released = threading.Event(), threading.Event()

    def answer(method, path, body, forward):
        if not working.is_set():
            released.wait(60)
        return forward() if working.is_set() else (403, b"{}")

    working.set()
    with remote.create(max_topics=2) as docs:
        docs.add(documents(20))
    with meddling(remote.store, answer) as url, Service(remote, "--store", url, "--timeout", 2) as service:
        page = Page(browser, service.url).sign_in(TOKEN)
        page.search("violin")
        assert hits(page)
        working.clear()
        page.ask("soil")
        page.wait(".busy", "Searching")
        assert not hits(page) and not page.texts("#total")
        if fault == "refuses":
            released.set()
        assert page.wait("#progress [role=alert]", message).text and not hits(page)
        working.set()
        released.set()
        page.click("#progress button", "Try again")
        assert set(page.texts(".hit mark.own")) == {"soil"}
        service.process.kill()
        page.search("tide")
        page.wait("#progress", "cannot be reached")
