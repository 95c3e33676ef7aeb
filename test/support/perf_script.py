"""Reads the text of `perf script`, strictly here and through speedscope's own importer."""
import base64
import json
import re
from collections import namedtuple
from pathlib import Path

from .paths import NODE_MODULES

Record = namedtuple("Record", "thread pid tid time period event frames")
Frame = namedtuple("Frame", "address name module")
HEAD = re.compile(r" *(.*?) +(\d+)/(\d+) +(\d+)\.(\d{6}): +(\d+) +(\S+): *")
FRAME = re.compile(r"\t *([0-9a-f]+) (.+?)(?:\+0x[0-9a-f]+)? \((\S+)\)")

# speedscope saves what it has imported when Control-S is pressed. This takes that file instead.
SAVE = """
const done = arguments[0];
HTMLAnchorElement.prototype.click = () => {};
URL.createObjectURL = (file) => { file.text().then(done); return ""; };
const save = { key: "s", ctrlKey: true, bubbles: true };
setInterval(() => document.body.dispatchEvent(new KeyboardEvent("keydown", save)), 50);
"""


def records(text):
    """Times are in microseconds, and the frames begin at the leaf."""
    found = []
    for block in text.split("\n\n")[:-1]:
        head, *lines = block.split("\n")
        thread, pid, tid, seconds, micro, period, event = HEAD.fullmatch(head).groups()
        frames = [FRAME.fullmatch(line).groups() for line in lines]
        frames = [Frame(int(address, 16), *rest) for address, *rest in frames]
        numbers = map(int, (pid, tid, seconds + micro, period))
        found.append(Record(thread, *numbers, event, frames))
    return found


def by_speedscope(driver, path):
    """For each thread's title, its stacks from the root down with their seconds, in order."""
    # This is how speedscope's own command hands it a file.
    loader = Path(f"{path}.js").resolve()
    arguments = json.dumps([path, base64.b64encode(Path(path).read_bytes()).decode()])
    loader.write_text(f"speedscope.loadFileFromBase64(...{arguments})")
    driver.get("about:blank")
    page = NODE_MODULES / "speedscope/dist/release/index.html"
    driver.get(f"{page.as_uri()}#localProfilePath={loader}")
    saved = json.loads(driver.execute_async_script(SAVE))
    threads = {}
    for profile in saved["profiles"]:
        spans, stack, last = threads.setdefault(profile["name"], []), [], 0
        for event in profile["events"]:
            if stack and event["at"] > last:
                spans.append((tuple(stack), event["at"] - last))
            last = event["at"]
            if event["type"] == "O":
                stack.append(saved["shared"]["frames"][event["frame"]]["name"])
            else:
                stack.pop()
    return threads
