"""Each format, through the program that people read it with."""
import gzip
import json
import re
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from support import build, formats, named, recorded
from support.paths import DATA, run
from support.report import Stacks, crossprof, table, tool

SVG = "{http://www.w3.org/2000/svg}"
RECURSIVE = "main;a;b;a;b;c 40, main;a 10, main;b;c 25, main;d;e;f 24, main;rare 1"


def graph(*arguments):
    """The nodes and edges as Graphviz reads them: {name: (own, total)}, {(from, to): (n, style)}"""
    read = json.loads(run("dot", "-Tdot_json", input=crossprof("--dot", *arguments).stdout).stdout)
    nodes, names = {}, []
    for node in read["objects"]:
        # A description follows the costs, and can quote any text.
        *name, costs = node["label"].split("\\r- ")[0].split("\\n")
        counts = [int(each) for each in re.findall(r"(-?\d+) \(", costs)]
        names.append("".join(name))
        if node["name"] != "Legend":
            nodes[names[-1]] = (counts[0], counts[-1])
    return nodes, {
        (names[edge["tail"]], names[edge["head"]]): (int(edge["label"]), edge["style"])
        for edge in read["edges"]
    }


def annotate(path, *flags):
    """callgrind_annotate's total, and its cost of each function."""
    text = run("callgrind_annotate", "--threshold=100", "--auto=no", *flags, path).stdout
    costs = {}
    for count, name in re.findall(r"^ *([\d,]+) \(.*?\)  .*?:(.*?)(?: \[\S*\])?$", text, re.M):
        costs[name] = costs.get(name, 0) + int(count.replace(",", ""))
    return int(re.search(r"([\d,]+) .*PROGRAM TOTALS", text)[1].replace(",", "")), costs


def go_pprof(*arguments):
    return run(build.go_pprof(), *arguments, env={"PPROF_TMPDIR": Path.cwd()}).stdout


def go_table(path, *flags):
    text = go_pprof("-top", "-nodefraction=0", "-sample_index=0", *flags, path)
    rows = re.findall(r"^ *(-?\d+) +\S+% +\S+% +(-?\d+) +\S+%  (.*)$", text, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def flame_frames(*arguments):
    picture = xml.fromstring(crossprof("--flamegraph", *arguments).stdout)
    return [
        (frame.find(f"{SVG}title").text, frame.find(f"{SVG}rect").attrib)
        for frame in picture.findall(f"{SVG}g/{SVG}g")
    ]


def test_all_formats_agree():
    profile = ["--noinlines", *recorded.shares()]
    rows = table(crossprof(*profile).stdout)
    total, own = sum(row[0] for row in rows.values()), {n: r[0] for n, r in rows.items() if r[0]}
    for name in ("p.pb.gz", "p.raw", "callgrind.out", "p.json", "p.html"):
        crossprof(*profile, "-o", name)
    assert total > 100 and Stacks(*profile).leaves == own
    assert graph("--nodefraction=0", *profile)[0] == rows
    assert go_table("p.pb.gz") == rows
    assert table(run("google-pprof", "--text", "--no-auto-signal-frm", "p.raw").stdout) == rows
    assert annotate("callgrind.out") == (total, own)
    assert annotate("callgrind.out", "--inclusive=yes")[1]["stage"] == rows["stage"][1]
    data = json.loads(Path("p.json").read_text())
    assert {row["label"]: (row["own"], row["cumulative"]) for row in data["rows"]} == rows
    for part, key in (("stacks", "count"), ("threads", "count"), ("modules", "own")):
        assert sum(each[key] for each in data[part]) == data["total"] == total
    page = json.loads(re.search(r'id="data">(.*?)</script>', Path("p.html").read_text(), re.S)[1])
    assert sum(page["samples"][8::10]) == total
    titles = [title for title, _ in flame_frames(*profile)]
    assert titles[0] == f"all ({total} samples, 100.00%)"
    assert any(title.startswith(f"heavy ({rows['heavy'][1]} samples") for title in titles)
    stacks = crossprof("--text", "--stacks", *profile).stdout
    assert sum(map(int, re.findall(r"^(\d+) +\(", stacks, re.M))) == total
    assert (
        f"{rows['heavy'][0]:6} {rows['heavy'][1]:6} samples"
        in crossprof("--disasm=^heavy$", *profile).stdout
    )
    assert re.search(
        rf" {rows['stage'][1]} +\S+% +\| stage\n", crossprof("--tree", *profile).stdout
    )


def test_the_graph_counts_a_recursive_call_once_and_marks_what_it_skips():
    named.of_text("p", RECURSIVE)
    nodes, edges = graph("--nodefraction=0.02", "p")
    assert nodes["a"] == (10, 50) and nodes["b"] == (0, 65) and "rare" not in nodes
    assert edges["a", "b"] == edges["b", "a"] == (40, "solid") and edges["b", "c"][0] == 65
    nodes, edges = graph("--nodecount=5", "p")
    assert len(nodes) == 5 and edges["main", "f"] == (24, "dotted")
    assert ("main", "b") not in graph("--edgefraction=0.3", "p")[1]
    assert ("main", "b") not in graph("--maxdegree=1", "p")[1] and ("main", "b") in edges


def test_the_graph_shows_cost_by_size_and_colour_and_marks_inlined_calls():
    source = crossprof("--dot", *recorded.shares()).stdout
    looks = {
        name: (float(size), float(saturation))
        for name, size, saturation in re.findall(
            r'label="(\w+)\\n.*fontsize=([\d.]+).*fillcolor="\S+ (\S+)', source
        )
    }
    assert looks["stage"][1] > looks["heavy"][1] > looks["light"][1]
    assert "Legend [" in source and "Dashed: inlined" in source
    assert graph(*recorded.shares())[1]["heavy", "spin (inline)"][1] == "dashed"
    sizes = re.findall(
        r'label="(c|a|main)\\n.*fontsize=([\d.]+)',
        crossprof("--dot", named.of_text("p", RECURSIVE)).stdout,
    )
    assert [name for name, size in sorted(sizes, key=lambda each: float(each[1]))] == [
        "main",
        "a",
        "c",
    ]


def test_pictures():
    named.of_text("p", RECURSIVE)
    for ending, magic in (("png", b"\x89PNG"), ("gif", b"GIF8"), ("ps", b"%!PS"), ("pdf", b"%PDF")):
        crossprof("p", "-o", f"graph.{ending}")
        assert Path(f"graph.{ending}").read_bytes().startswith(magic)
    assert re.search(r"\bc\s+65 \(65.0%\)", run("pdftotext", "graph.pdf", "-").stdout)
    texts = [
        each.text for each in xml.fromstring(crossprof("--svg", "p").stdout).iter(f"{SVG}text")
    ]
    assert "Total samples: 100" in texts and "of 50 (50.0%)" in texts


def test_without_graphviz():
    result = crossprof(named.of_text("p", RECURSIVE), "-o", "graph.svg", env={"PATH": ""}, status=1)
    assert "Install the package graphviz" in result.stderr and not Path("graph.svg").exists()


@pytest.mark.parametrize(
    "flag, viewer, magic",
    [("--web", "browser", b"<?xml"), ("--gv", "gv", b"%!PS"), ("--evince", "evince", b"%PDF")],
)
def test_viewers(flag, viewer, magic):
    named.of_text("p", RECURSIVE)
    Path("bin").mkdir()
    Path("bin/dot").symlink_to("/usr/bin/dot")
    env = {"PATH": Path("bin").resolve(), "BROWSER": "browser", "TMPDIR": Path.cwd()}
    failed = run(build.BUILD / "host/bin/crossprof", flag, "p", env=env, check=False)
    assert failed.returncode == 1 and re.search(
        f"set BROWSER|install the package {viewer}", failed.stderr
    )
    Path("bin", viewer).write_text('#!/bin/sh\n/bin/cp "$1" shown\n')
    Path("bin", viewer).chmod(0o755)
    assert crossprof(flag, "p", env=env).stdout == "" and Path("shown").read_bytes().startswith(
        magic
    )


def test_peek_is_that_of_go_pprof():
    def context(text):
        return sorted(re.findall(r"^ +(\d+) +[\d.]+% \|   (\w+)$", text, re.M))

    named.of_text("p", RECURSIVE)
    ours = context(crossprof("--peek=^b$", "p").stdout)
    assert ours == context(go_pprof("-peek=^b$", "-sample_index=0", "p")) and len(ours) == 4
    assert "no function with samples matches 'zz'" in crossprof("--peek=zz", "p", status=1).stderr


def test_callgrind_has_lines_and_calls():
    profile = recorded.shares()
    crossprof(*profile, "-o", "callgrind.out")
    text = run("callgrind_annotate", "callgrind.out", build.PROGRAMS / "shares.c").stdout
    cost = Stacks(*profile).count("stage", "medium")
    assert re.search(rf"medium\(seconds \* 0.3\);\n *{cost} \(.*=> \S*shares.c:medium ", text)


def test_separate_threads():
    profile = recorded.workers()
    told = crossprof("--callgrind", "--separate-threads", *profile).stderr
    files = dict(re.findall(r"wrote (\S+), for thread \d+ \((.*)\)", told))
    assert set(files) == {path.name for path in Path().glob("callgrind.out.*")} and len(files) >= 4
    assert sum(annotate(file)[0] for file in files) == Stacks(*profile).total
    for file in files:
        assert (
            len({"first", "second", "third", "fourth"} & set(annotate(file, "--inclusive=yes")[1]))
            <= 1
        )
    crossprof("--separate-threads", *profile, "-o", "each.json")
    assert len(list(Path().glob("each.*-*.json"))) == len(files)


def test_flame_graph_geometry_and_differences():
    frames = {
        title.split()[0]: box for title, box in flame_frames(named.of_text("new", "m;a 30, m;b 10"))
    }
    x, width = ({name: float(box[key]) for name, box in frames.items()} for key in ("x", "width"))
    assert (
        width["a"] == 3 * width["b"]
        and x["a"] + width["a"] == x["b"]
        and width["m"] == width["all"]
    )
    named.of_text("old", "m;a 10, m;b 10, m;gone 20")
    frames = dict(flame_frames("--base=old", "new"))
    red, blue = (
        bytes.fromhex(frames[title]["fill"][1:])
        for title in ("a (+20 samples, 33.33%)", "gone (-20 samples, -33.33%)")
    )
    assert red[0] > red[2] + 50 and blue[2] > blue[0] + 50
    assert len(set(bytes.fromhex(frames["b (0 samples, 0.00%)"]["fill"][1:]))) == 1


def test_proto_has_names_build_ids_and_threads():
    profile = recorded.workers()
    crossprof(*profile, "-o", "p.pb.gz")
    assert gzip.decompress(Path("p.pb.gz").read_bytes())
    raw = go_pprof("-raw", "p.pb.gz")
    assert re.search(rf"^1: \S+ {profile[2]} {build.build_id(profile[2])} \[FN\]", raw, re.M)
    assert "cpu/nanoseconds" in raw and "Period: 4000000" in raw
    rows = go_table("p.pb.gz", "-tagfocus=thread=worker 1")
    assert (
        rows["second"][1] == Stacks("--thread=worker 1", *profile).count("second")
        and "first" not in rows
    )
    assert "spin (inline)" in rows


@pytest.mark.parametrize("name", ["p.pb.gz", "p.raw"])
def test_written_and_read_back_with_no_binaries(name):
    profile = recorded.workers()
    crossprof(*profile, "-o", name)
    for flag in ("--functions", "--lines", "--collapsed", "--noinlines", "--list=^worker$"):
        assert crossprof(flag, name).stdout == crossprof(flag, *profile).stdout
    assert Stacks(name, name).total == Stacks(name, *profile).total == 2 * Stacks(name).total
    if name == "p.pb.gz":
        for flag in ("--threads", "--modules"):
            assert crossprof(flag, name).stdout == crossprof(flag, *profile).stdout
        assert (
            crossprof("--disasm=^second$", *profile[:-1], name).stdout
            == crossprof("--disasm=^second$", *profile).stdout
        )


@pytest.mark.parametrize("name", ["version-1.pb.gz", "version-1.raw"])
def test_frozen_files_read(name):
    assert (
        crossprof("--collapsed", "--lines", DATA / name).stdout
        == (DATA / "version-1.collapsed").read_text()
    )


def test_json_keeps_every_member_of_version_1():
    frozen = json.loads((DATA / "version-1.json").read_text())
    current = json.loads(run(tool("crossprof"), "--json", DATA / "version-1.bundle").stdout)
    for each in frozen["modules"] + current["modules"]:
        # A bundle is unpacked into a new directory each time.
        each["file"] = each["file"] and Path(each["file"]).name
    for name in ("rows", "stacks", "threads", "modules"):
        for old, new in zip(frozen.pop(name), current[name], strict=True):
            assert old.items() <= new.items()
    assert frozen.items() <= current.items()


def test_a_proto_that_is_cut_short_keeps_its_whole_samples():
    profile = recorded.shares()
    data = gzip.decompress(crossprof("--proto", *profile, text=False).stdout)
    Path("cut").write_bytes(data[:-3])
    cut, whole = Stacks("cut"), Stacks(*profile)
    assert "cut short" in cut.messages and 0 < cut.total < whole.total
    assert all(count <= whole.stacks[stack] for stack, count in cut.stacks.items())


@pytest.fixture
def native():
    """A gperftools profile of a program for this machine, which both pprofs can name."""
    binary = build.program(
        "overloads.cc", "-no-pie", "-O0", "-Dleft=tzset", "-Dright=sync", cc=("g++",)
    )
    listing = run("nm", "--defined-only", binary).stdout
    starts = [int(at, 16) + 4 for at in re.findall(r"(\w+) [TW] (?:_Z|main)", listing)]
    stacks = [(count + 1, [start]) for count, start in enumerate(starts)]
    formats.gperftools_profile(
        "cpu.prof", stacks, [(*formats.code_mapping(binary, 0), binary)], "<Q"
    )
    return binary, starts


def test_the_files_of_both_pprofs_read(native):
    binary, _ = native
    expected = sorted(Stacks(binary, "cpu.prof").leaves.values())
    Path("perl.raw").write_bytes(
        run("google-pprof", "--raw", binary, "cpu.prof", text=False).stdout
    )
    assert Stacks("perl.raw").leaves == Stacks(binary, "cpu.prof").leaves
    go_pprof("-proto", "-output=named.pb.gz", binary, "cpu.prof")
    assert Stacks("named.pb.gz").total == sum(expected) and "main" in Stacks("named.pb.gz").names
    go_pprof("-proto", "-symbolize=none", "-output=bare.pb.gz", binary, "cpu.prof")
    assert Stacks(binary, "bare.pb.gz").leaves == Stacks(binary, "cpu.prof").leaves


def test_a_proto_of_another_kind():
    types = (("contentions", "count"), ("delay", "nanoseconds"))
    named.write("p", [(["main", "lock"], (3, 900))], types)
    assert crossprof("p").stdout.startswith("Total: 900 nanoseconds\n")
    assert crossprof("-sample_index=contentions", "p").stdout.startswith("Total: 3 contentions\n")
    assert "It has contentions, delay" in crossprof("--alloc_space", "p", status=1).stderr


def test_symbols():
    binary = build.program("shares.c")
    starts = {
        n: int(at, 16) for at, n in re.findall(r"(\w+) [tT] (\w+)", build.binutil("nm", binary))
    }
    names = ["light", "main", "light", "heavy"]
    start, end, offset = formats.code_mapping(binary, 0x400000)
    maps = f"{start:08x}-{end:08x} r-xp {offset:08x} 00:00 1 /opt/shares\n"
    for bias, head in ((0x400000, maps), (0, "")):
        lines = [f"{bias + (starts[name] & ~1) + 2:#x}\r\n" for name in names] + ["0x7000000"]
        result = crossprof("--symbols", binary, input=head + "".join(lines))
        assert result.stdout.split() == [*names, "??"]


def test_stacks_and_show_addresses_have_the_shape_of_perl_pprof(native):
    binary, starts = native
    for flags in (["--stacks"], ["--show_addresses"]):
        ours = crossprof("--text", *flags, binary, "cpu.prof").stdout
        theirs = run("google-pprof", "--text", *flags, binary, "cpu.prof").stdout
        shape = r"\d+ +\(\w{16}\) \S+:\d+:main" if flags == ["--stacks"] else r"% main \(\w{16}\)"
        assert re.search(shape, theirs)[0] in ours


FORMATS = (
    "text tree threads modules dot svg callgrind collapsed flamegraph html json samples".split()
)


@pytest.mark.parametrize("flag", [*FORMATS, "list=.", "peek=.", "stacks", "lines"])
def test_awkward_names_stay_text(flag):
    result = crossprof(f"--{flag}", named.awkward("p"))
    assert not re.search(
        "[\x00-\x08\x0b-\x1f\x7f-\x9f\udc80-\udcff]", result.stdout + result.stderr
    )
    assert not Path("ran").exists()
    total, count = 2 ** len(named.AWKWARD) - 1, len(named.AWKWARD)
    if flag in ("text", "lines"):
        assert len(table(result.stdout)) == count + 1
    elif flag == "collapsed":
        assert sorted(map(len, Stacks("p").stacks)) == [2] * count
    elif flag == "dot":
        source = crossprof("--dot", "--nodefraction=0", "p").stdout
        drawn = xml.fromstring(run("dot", "-Tsvg", input=source).stdout)
        words = "".join(each.text for each in drawn.iter(f"{SVG}text"))
        assert all(named.AWKWARD[at].decode() in words for at in (0, 3, 9)) and "&amp;" in words
    elif flag == "flamegraph":
        assert named.AWKWARD[4].decode() + " (16 samples, 1.56%)" in dict(flame_frames("p"))
    elif flag == "callgrind":
        Path("out").write_text(result.stdout)
        assert annotate("out")[0] == sum(annotate("out")[1].values()) == total
    elif flag == "json":
        assert named.AWKWARD[2].decode() in [
            t["name"] for t in json.loads(result.stdout)["threads"]
        ]
    elif flag == "html":
        assert result.stdout.count("</script>") == 2 and "<img" not in result.stdout


@pytest.mark.parametrize("name", ["p.pb.gz", "p.raw"])
def test_awkward_names_survive_a_round_trip(name):
    crossprof(named.awkward("p"), "-o", name)
    assert crossprof("--lines", name).stdout == crossprof("--lines", "p").stdout
    reader = go_table(name) if name == "p.pb.gz" else run("google-pprof", "--text", name).stdout
    assert "\x1b" not in "".join(reader) and len(reader) > len(named.AWKWARD)
