"""Reads flame graphs and call graphs back, as a viewer would."""
import html
import json
import re
import xml.etree.ElementTree as xml
from collections import Counter, namedtuple

from .paths import run
from .report import crossprof

SVG = "{http://www.w3.org/2000/svg}"

Frame = namedtuple("Frame", "name count label about is_marker x width path")


class Flame:
    def __init__(self, *arguments):
        self.source = crossprof("--flamegraph", *arguments).stdout
        picture = xml.fromstring(self.source)
        self.height = int(picture.get("height"))
        self.lines = [each.text for each in picture.findall(f"{SVG}text[@class='caveat']")]
        self.caveats = " ".join(self.lines)
        self.frames, above = [], []
        for group in picture.findall(f"{SVG}g/{SVG}g"):
            title, rect, label = group[:3]
            heading, _, about = title.text.partition("\n")
            name, count = re.fullmatch(r"(.*) \(([-+\d.]+) [^(]*\)", heading).groups()
            x, y, width = (float(rect.get(key)) for key in ("x", "y", "width"))
            above = [each for each in above if each[0] < y]
            if above:
                _, left, right, _ = above[-1]
                assert left - 0.02 <= x and x + width <= right + 0.03, "it is below its caller"
            above.append((y, x, x + width, name))
            path = tuple(each[3] for each in above[1:])
            is_marker = group.get("class") == "omitted"
            self.frames.append(
                Frame(name, float(count), label.text or "", about, is_marker, x, width, path)
            )

    def labels(self):
        return {frame.name: frame.label for frame in self.frames}

    def stacks(self):
        """Each path's own count."""
        own = Counter()
        for frame in self.frames[1:]:
            own[frame.path] += frame.count
            own[frame.path[:-1]] -= frame.count
        return {path: count for path, count in own.items() if path and count}


class Graph:
    """As Graphviz reads it. `nodes` maps a name to the node's attributes."""

    def __init__(self, *arguments):
        self.source = crossprof("--dot", *arguments).stdout
        read = json.loads(run("dot", "-Tdot_json", input=self.source).stdout)
        self.caveats = " ".join(read.get("label", "").replace("\\l", " ").split())
        self.nodes = {
            html.unescape("".join(node["label"].split("\\r- ")[0].split("\\n")[:-1])): node
            for node in read["objects"]
            if node["name"] != "Legend"
        }

    def bold(self):
        return {name for name, node in self.nodes.items() if "Bold" in node["fontname"]}
