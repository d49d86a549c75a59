"""Uses a page in a browser, and makes profiles with modules, lines and labels to put in one."""

import itertools
import json
import re
from pathlib import Path

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support.saved_profiles import (FUNCTION, LOCATION, MAPPING, SAMPLE, SAMPLE_TYPE, STRING, field,
                                    message)

PATIENCE = 60  # seconds; only a test that fails waits so long
VISITS = itertools.count()
FRAME = re.compile(r"(\+?)([^@ ]+)(?:@(\S+))?(?: (.+):(\d+))?")


def write_pprof(path, stacks, columns=(("samples", "count"),)):
    """A stack is its frames, outermost first, then its value or values, and maybe its labels. A
    frame is "NAME[@MODULE][ FILE:LINE]", after a plus sign if it is inlined."""
    strings, mappings, functions, locations, parts = {"": 0}, {}, {}, {}, []

    def number(known, key):
        return known.setdefault(key, len(known) + (known is not strings))

    for frames, values, *labels in stacks:
        calls = []
        for frame in frames:
            is_inlined, name, module, file, line = FRAME.fullmatch(frame).groups()
            if not is_inlined:
                calls.append([number(mappings, module or "game")])
            calls[-1].insert(1, message(number(functions, (name, file or "")), int(line or 0)))
        sample = [field(1, number(locations, tuple(call))) for call in reversed(calls)]
        sample += [field(2, value) for value in (values if isinstance(values, list) else [values])]
        sample += [field(3, message(number(strings, key), number(strings, value)))
                   for key, value in {"process": "game", **dict(*labels)}.items()]
        parts.append(field(SAMPLE, b"".join(sample)))
    parts += [field(LOCATION, message(i, mapping) + b"".join(field(4, line) for line in lines))
              for (mapping, *lines), i in locations.items()]
    parts += [field(MAPPING, message(i, 0, 0, 0, number(strings, name), 0, 1))
              for name, i in mappings.items()]
    parts += [field(FUNCTION, message(i, number(strings, name), 0, number(strings, file)))
              for (name, file), i in functions.items()]
    parts += [field(SAMPLE_TYPE, message(*(number(strings, word) for word in column)))
              for column in columns]
    path.write_bytes(b"".join(parts + [field(STRING, text.encode()) for text in strings]))
    return path


def data_in(path):
    return json.loads(re.search('application/json">(.*?)</script>', path.read_text(), re.S)[1])


class Page:
    def __init__(self, driver, stem, address=""):
        self.driver = driver
        # A new query makes the browser load the page afresh, and in the process that it has.
        driver.get(f"{Path(f'{stem}.html').as_uri()}?{next(VISITS)}{address}")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.one(selector).text

    def box(self, name):
        return self.driver.find_element(By.XPATH, f"//div[contains(@class,'box')][.='{name}']")

    def link(self, name, within="rows"):
        return self.driver.find_element(By.XPATH, f"//*[@id='{within}']//button[.='{name}']")

    def choose(self, control, start):
        self.driver.find_element(
            By.XPATH, f"//*[@id='{control}']/*[contains(., '{start}')]").click()

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def type(self, *keys):
        self.actions().send_keys(*keys).perform()

    def address(self):
        """Waits for two frames, by when a zoom is in the address."""
        return self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](location.hash)))")

    def await_text(self, selector, text):
        WebDriverWait(self.driver, PATIENCE, 0.02).until(lambda _: text in self.text(selector))

    def row(self, depth, graph="graph"):
        """Each box's name and its share of the width, in percent."""
        return self.driver.execute_script("""
            const canvas = document.querySelector(`#${arguments[1]} .boxes`);
            return [...canvas.querySelectorAll('.box')]
                .filter((box) => box.offsetTop === 18 * arguments[0])
                .map((box) => [box.textContent.slice(0, 9),
                               Math.round(100 * (box.offsetWidth + 1) / canvas.clientWidth)]);
        """, depth, graph)

    def cells(self, body="rows"):
        return self.driver.execute_script("""
            return [...document.getElementById(arguments[0]).rows].map(
                (row) => [...row.cells].map((cell) => cell.textContent.trim()));
        """, body)

    def column(self, number):
        return [row[number - 1][:9] for row in self.cells()]
