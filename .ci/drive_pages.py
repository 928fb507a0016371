"""For .ci/platforms: train in the lab from a link and step through the stepper, in one browser."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tinygrad_edu import Value, backward_steps
from tinygrad_edu.cli import main

LINK = "#data=circles&hidden=8&activation=tanh&epochs=300&seed=1"
WATCH = """window.faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));"""


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


def webkit():
    return webdriver.WebKitGTK(service=webdriver.WebKitGTKService(shutil.which("WebKitWebDriver")))


def text(browser, selector):
    return browser.find_element("css selector", selector).get_property("textContent")


def wait_for(browser, selector, words):
    problem = f"{selector} never said {words!r}"
    WebDriverWait(browser, 120).until(lambda _: words in text(browser, selector), problem)


def train(browser, folder):
    assert main(["lab", "--epochs", "5", "--out", str(folder / "lab.html")]) == 0
    browser.get((folder / "lab.html").as_uri() + LINK)
    browser.execute_script(WATCH)
    assert browser.find_element("id", "set-data").get_property("value") == "circles"
    before = text(browser, "#scores")
    browser.find_element("id", "train").click()
    wait_for(browser, "#epoch", "300")
    after = text(browser, "#scores")
    print(f"The lab went from {before!r} to {after!r}.")
    right, of = map(int, re.search(r"(\d+) (?:/|of) (\d+)", after).groups())
    assert after != before and right >= 0.95 * of
    assert browser.execute_script("return faults") == []


def step(browser, folder):
    u = 3 * Value(2, label="x")
    browser.get(backward_steps(u * u + u).save_as(folder / "steps.html").as_uri())
    browser.execute_script(WATCH)
    for k in range(1, 5):
        browser.find_element("id", "next").click()
        wait_for(browser, "#counter", f"Step {k} of 4")
    wait_for(browser, "#n0", "grad 39")  # 3 (2u + 1)
    webdriver.ActionChains(browser).send_keys(Keys.ARROW_LEFT).perform()
    wait_for(browser, "#counter", "Step 3 of 4")
    assert browser.execute_script("return faults") == []
    print("The stepper went to its end, and a step back.")


if __name__ == "__main__":
    start = {"firefox": firefox, "webkit": webkit}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch, start() as browser:
        print(browser.capabilities["browserName"], browser.capabilities["browserVersion"])
        browser.set_window_size(1280, 800)
        train(browser, Path(scratch))
        step(browser, Path(scratch))
