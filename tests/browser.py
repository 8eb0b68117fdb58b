"""Headless Chromium on the search page."""

import os
import shutil
import sys
from pathlib import Path

from conftest import unavailable
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
AXE = Path(sys.prefix, "clients/node_modules/axe-core/axe.min.js")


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
    """A tab of its own, in place of the browser's last."""

    def __init__(self, browser, url):
        self.browser, self.run = browser, browser.execute_script
        browser.switch_to.new_window("tab")
        for handle in set(browser.window_handles) - {own := browser.current_window_handle}:
            browser.switch_to.window(handle)
            browser.close()
        browser.switch_to.window(own)
        self.look()
        browser.get(url)

    def look(self, width=1366, height=800, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def each(self, selector, expression):
        """For each visible element, as `it`."""
        visible = "[...document.querySelectorAll(arguments[0])].filter(it => it.checkVisibility())"
        return self.run(f"return {visible}.map(it => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "it.innerText")

    def until(self, condition, problem=""):
        waiting = WebDriverWait(self.browser, 30, 0.02, [StaleElementReferenceException])
        return waiting.until(lambda _: condition(), problem)

    def wait(self, selector, text=""):
        """The first visible element whose text or label has this text."""

        def find():
            found = self.each(selector, "[it, `${it.innerText} ${it.ariaLabel ?? ''}`]")
            return next((element for element, own in found if text in own), None)

        return self.until(find, f"no {text!r} in {selector}")

    def settle(self):
        self.until(lambda: not self.texts(".busy"))

    def click(self, selector, text=""):
        self.wait(selector, text).click()
        self.settle()

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def sign_in(self, token):
        self.wait("#token").send_keys(token, Keys.ENTER)
        self.wait("#summary p")
        self.settle()
        self.browser.get_log("browser")
        return self

    def ask(self, query):
        (box := self.wait("#query")).clear()
        box.send_keys(query, Keys.ENTER)

    def search(self, query):
        self.ask(query)
        self.settle()

    def download(self, folder, selector, text):
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
        self.click(selector, text)
        return self.until(lambda: next((path for path in folder.glob("[!.]*") if path.suffix != ".crdownload"), None))

    def violations(self):
        """Those that axe-core finds, of any weight."""
        if not AXE.exists():
            unavailable("no axe-core: run `make clients`")
        self.run(f"if (!window.axe) {{ {AXE.read_text()} }}")
        found = self.browser.execute_async_script("axe.run().then(each => each.violations).then(arguments[0])")
        return [(each["id"], each["impact"], each["nodes"][0]["html"]) for each in found]
