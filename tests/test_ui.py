"""The search page in headless Chromium."""

import os
import shutil

import pytest
from conftest import Site, unavailable
from corpus import documents
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait
from service import TOKEN, Service

from cluspr_es import Document

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=2</script></p><b>&amp;'


def chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        unavailable("no Chromium: install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in FLAGS.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    def __init__(self, browser, url):
        self.browser, self.url = browser, url

    def texts(self, selector):
        return [element.text for element in self.browser.find_elements("css selector", selector)]

    def wait(self, selector, text):
        waiting = WebDriverWait(self.browser, 30, 0.02, [StaleElementReferenceException])
        waiting.until(lambda _: any(text in each for each in self.texts(selector)), f"no {text!r} in {selector}")

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def unlock(self, token):
        self.wait("#unlock", "token")
        self.press(token, Keys.ENTER)

    def search(self, query):
        box = self.browser.find_element("id", "query")
        box.clear()
        box.send_keys(query, Keys.ENTER)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("page"))
    with site.create() as docs:
        docs.add([*documents(200), Document(MARKUP, f"😀 {MARKUP} zebra {'x' * 100}", MARKUP, {MARKUP: [MARKUP]})])
    with chromium() as browser, Service(site) as service:
        yield Page(browser, service.url), site


@pytest.fixture
def page(opened):
    page, _ = opened
    page.browser.switch_to.new_window("tab")
    page.browser.get(f"{page.url}/ui")
    page.unlock(TOKEN)
    page.wait("#topics h2", "Topics")
    page.browser.get_log("browser")
    return page


def test_search_page_and_open_by_keyboard(page, opened):
    with opened[1].open() as docs:
        expected = docs.search("violin", 20)
        ids, text = [hit.id for hit in expected.hits], docs.get(expected.hits[10].id).text
    page.press("violin", Keys.ENTER)
    page.wait("#summary", "Hits 1–10")
    assert page.texts("#hits button") == ids[:10]
    assert set(page.texts("mark:not(.related)")) == {"violin"}
    assert page.texts("#topics .searched b") == [f"{topic} searched" for topic in expected.topics.searched] != []
    page.browser.find_element("id", "next").send_keys(Keys.ENTER)
    page.wait("#summary", "Hits 11–20")
    assert page.texts("#hits button") == ids[10:]
    page.press(Keys.TAB)
    page.press(Keys.ENTER)
    page.wait("#title", ids[10])
    assert page.texts("#text") == [text]
    page.browser.back()
    page.wait("#summary", "Hits 11–20")
    assert page.browser.switch_to.active_element.text == ids[10]
    assert page.browser.current_url == f"{page.url}/ui"
    requested = page.browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
    assert requested and all(url.startswith(f"{page.url}/") and "?" not in url for url in requested)
    assert page.browser.get_log("browser") == []


def test_markup_shows_as_text_and_fits_a_phone(page):
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    page.search("zebra")
    page.wait("#hits p", MARKUP)
    assert page.texts("mark") == ["zebra"]
    assert page.browser.execute_script("return document.documentElement.scrollWidth") == 360
    page.browser.find_element("css selector", "#hits button").click()
    page.wait("#text", MARKUP)
    assert page.texts("#title") == [MARKUP] and page.texts("dt") == ["id", MARKUP]
    assert page.browser.execute_script("return document.documentElement.scrollWidth") == 360
    assert page.texts("main img, main script, main b") == [] and page.browser.title == "cluspr"
    assert "TrustedHTML" in page.browser.execute_script("try { text.innerHTML = 'a' } catch (e) { return e.message }")


def test_mistakes_are_explained(page):
    page.search("(violin")
    page.wait("#error", "closing bracket")
    page.search("violinn")
    page.wait("#summary", "Did you mean violin?")
    page.browser.find_element("css selector", "#summary button").click()
    page.wait("#summary", "Hits 1–10")
    assert page.texts("#error") == [""]
    page.browser.execute_script("sessionStorage.clear()")
    page.browser.refresh()
    page.unlock("wrong")
    page.wait("#error", "The token is wrong.")
    assert page.texts("#hits li") == []
