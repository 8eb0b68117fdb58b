"""Time the search page in headless Chromium, from a key or a click to the frame that shows the answer.

Each passage gets a date and a sender. One more document is the first 100 MB of them, with a word of its own late in it.
"""

import argparse
import json
import os
import shutil
import tempfile
from itertools import accumulate, takewhile
from pathlib import Path

from kinds import write_with_fields
from measure import serving, summary
from peers import records
from selenium import webdriver

from cluspr_es import Collection, Document

QUERIES, LONG, WORD = 200, 100_000_000, "quokka"

# Runs the action, and answers with the seconds until a frame has been painted with a new element of that kind.
TIMED = """
const [action, selector, done] = arguments;
const [before, started] = [document.querySelector(selector), performance.now()];
const look = () => {
  const now = document.querySelector(selector);
  if (now && now !== before) setTimeout(() => done((performance.now() - started) / 1000));
  else requestAnimationFrame(look);
};
(%s)(action);
requestAnimationFrame(look);
"""
SEARCH = TIMED % "(text) => { query.value = text; search.requestSubmit(); }"
CLICK = TIMED % "(target) => document.querySelector(target).click()"


def long_document(corpus: Path) -> Document:
    sizes = accumulate(len(record.text) for record in records(corpus))
    texts = [record.text for record, _ in zip(records(corpus), takewhile(LONG.__gt__, sizes), strict=False)]
    texts.insert(len(texts) * 9 // 10, WORD)
    return Document("long", "\n\n".join(texts), "Everything")


def chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in ["headless", "disable-gpu", "window-size=1366,800", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def use(browser: webdriver.Chrome, announced: dict[str, str], queries: list[str]) -> dict[str, list[float]]:
    """The service has just started, and no query is asked twice."""
    run = browser.execute_async_script
    browser.get(announced["url"])
    browser.find_element("id", "token").send_keys(announced["token"])
    times = {"signing in, to the map": [run(CLICK, "#unlock button", "#map li")], "search": [], "a sender": []}
    for text in queries:
        times["search"].append(run(SEARCH, text, ".facet"))
        if browser.find_elements("css selector", ".facet li input"):
            times["a sender"].append(run(CLICK, ".facet li input", ".facet"))
            run(CLICK, ".chip", ".facet")
    run(SEARCH, WORD, ".facet")
    return times | {"the long document": [run(CLICK, "[data-key='hit long']", "mark.current")]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--store", help="a server's URL; by default the embedded store")
    options = parser.parse_args()
    lines = options.queries.read_text().splitlines()[-QUERIES:]
    queries = ["".join(c if c.isalnum() else " " for c in json.loads(line)["text"].lower()) for line in lines]
    with tempfile.TemporaryDirectory() as home:
        name, store = f"bench-{os.urandom(4).hex()}", options.store or f"{home}/store.db"
        write_with_fields(options.corpus, corpus := Path(home, "fields.jsonl"))
        with Collection.open(name, Path(home, "edge"), store, create=True) as docs:
            try:
                docs.index(corpus)
                docs.add([long_document(options.corpus)])
                target = ["--home", f"{home}/edge", "--collection", name]
                with serving(target) as (_, announced), chromium() as browser:
                    for label, times in use(browser, announced, queries).items():
                        print(f"{label}: {json.dumps(summary(times))}")
            finally:
                docs.drop()


if __name__ == "__main__":
    main()
