"""Drives headless Chromium. Selenium is imported late, as `make test` does without it."""
import os
import shutil
from pathlib import Path

from .report import crossprof

ROW_HEIGHT = 19
ENTER, ESCAPE, TAB, END, HOME, UP, RIGHT, DOWN = "\ue007\ue00c\ue004\ue010\ue011\ue013\ue014\ue015"

SNAPSHOT = """Object.fromEntries([...document.querySelectorAll(
    "input, select, output, header p, #status, [aria-selected=true], #flame, #table-view, aside,"
    + "#lane-rows, [aria-sort=descending] button")]
    .filter((each) => each.checkVisibility())
    .map((each) => [each.id, each.matches("select") ? each.selectedOptions[0].text
        : each.matches("[type=checkbox]") ? each.checked
        : each.matches("input") ? each.value
        : each.matches("canvas") ? each.height : each.textContent]))"""


def start_chromium(folder):
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        (
            "headless disable-gpu disable-quic no-first-run disable-background-networking"
            " disable-component-update disable-sync disable-dev-shm-usage window-size=1300,1000"
            f" user-data-dir={Path(folder).resolve()}"
        ).split()
        + ["host-resolver-rules=MAP * ~NOTFOUND"]
        + ["no-sandbox"] * (os.geteuid() == 0)
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, *arguments, name="page.html"):
        crossprof(*arguments, "-o", name)
        self.driver.get(Path(name).resolve().as_uri())

    def follow(self, address, anew=True):
        """Pastes a link into a new page, or into this one."""
        if anew:
            self.driver.get("about:blank")
        self.driver.get(address)

    def travel(self, steps):
        """Goes back or forward in the history, which must not leave the page."""
        self.driver.execute_async_script(
            "addEventListener('popstate', () => arguments[0](), { once: true });"
            f"history.go({steps})"
        )

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def snapshot(self):
        """What each visible control and view shows, by its id."""
        return self.script(SNAPSHOT)

    def is_in_view(self, selector):
        """Whether nothing covers or clips its top and its bottom."""
        return self.script(
            "((each, { left, top, bottom } = each.getBoundingClientRect()) => [top + 2, bottom - 2]"
            ".every((y) => each.contains(document.elementFromPoint(left + 2, y))))"
            f"(document.querySelector({selector!r}))"
        )

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def script(self, text):
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        return self.driver.execute_script(f"return {text}")

    def text(self, selector):
        return self.script(f"document.querySelector({selector!r}).textContent")

    def rows(self, selector):
        cells = "(row) => [...row.cells].map((cell) => cell.textContent)"
        return self.script(f"[...document.querySelectorAll('{selector} tbody tr')].map({cells})")

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def point(self, actions, selector, share, y):
        box = self.script(f"document.querySelector('{selector}').getBoundingClientRect()")
        x = box["left"] + share * box["width"]
        actions.w3c_actions.pointer_action.move_to_location(int(x), int(box["top"] + y))
        return actions

    def click_frame(self, share, level):
        self.point(self.actions(), "#flame", share, (level + 0.5) * ROW_HEIGHT).click().perform()
        return self.text("#status")

    def drag(self, start, end, selector="#chart", y=30, stops=1):
        actions = self.point(self.actions(), selector, start, y).click_and_hold()
        for stop in range(1, stops + 1):
            self.point(actions, selector, start + (end - start) * stop / stops, y)
        actions.release().perform()

    def lane(self, tid):
        """The selector of that thread's canvas."""
        index = self.script(f"page.lanes.waits.lanes.findIndex((lane) => lane.tid === {tid})")
        return f'[data-lane="{index}"] canvas'

    def hover_lane(self, tid, share):
        self.point(self.actions(), self.lane(tid), share, 10).perform()
        return self.text("#lane-status")

    def click_lane(self, tid, share):
        self.point(self.actions(), self.lane(tid), share, 10).click().perform()

    def lane_state(self, tid, share):
        """What the legend calls the colour near the bottom of the lane."""
        colour = (
            "((c) => { const pixel = new OffscreenCanvas(1, 1).getContext('2d');"
            f"pixel.drawImage(c, -Math.floor({share} * c.width), 2 - c.height);"
            "return String(pixel.getImageData(0, 0, 1, 1).data); })"
        )
        return self.script(
            f"[...document.querySelectorAll('.swatch')].find((swatch) => {colour}(swatch) === "
            f"{colour}(document.querySelector('{self.lane(tid)}'))).parentElement.textContent"
        )

    def pick(self, selector, text):
        options = self.find(selector).find_elements("css selector", "option")
        next(each for each in options if each.text.startswith(text)).click()

    def options(self, selector):
        return self.script(f"[...document.querySelector('{selector}')].map((each) => each.text)")

    def choose_function(self, name):
        self.find("#tab-table").click()
        link = self.driver.find_element("xpath", f"//*[@id='table-view']//button[.='{name}']")
        self.driver.execute_script("arguments[0].scrollIntoView({ block: 'center' })", link)
        link.click()

    def functions(self):
        self.find("#tab-table").click()
        return {row[4]: (row[0], row[2]) for row in self.rows("#table-view")}
