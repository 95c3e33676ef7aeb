"""Several functions at one address. The truth is in the source: each caller is named after the one
function that it calls, and each line says whose it is."""
import re
from pathlib import Path

import pytest

from support import build, formats
from support.build import AARCH64, CLANG, CLANGXX, GCC, GXX, X86_GCC
from support.paths import DEBUG, LIBC, PROGRAMS, run
from support.report import Stacks, crossprof
from support.symbols import BIAS, functions, names_at

pytestmark = pytest.mark.reads_dwarf
SOURCE = PROGRAMS / "folded.c"
OWNERS = [re.search(r"(?:/\* (\w+) \*/)?$", line)[1] for line in SOURCE.read_text().splitlines()]
INLINED = {"scan_packets": "packet_at", "scan_samples": "sample_at"}
GOLD = "-fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all"
LLD = "-ffunction-sections -fuse-ld=lld -Wl,--icf=all"


def folded(cc, flags):
    def make(folder):
        common = [*cc, "-O2", "-g", "-fPIE", *flags.split()]
        run(*common, "-c", "-DSECOND_UNIT", SOURCE, "-o", folder / "second.o")
        run(*common, "-pie", SOURCE, "-xnone", folder / "second.o", "-o", folder / "app")

    return build.once(f"folded-{build.digest(cc, flags, SOURCE.read_text())}", make) / "app"


def spans(binary):
    """As functions(), by plain names."""
    found = functions(binary)
    plain = run("c++filt", "-p", input="\n".join(found)).stdout.split("\n")
    return {name.split(".")[0]: span for name, span in zip(plain, found.values())}


def instructions(binary, span):
    """[(address, text)]"""
    limits = [f"--start-address={span[0]}", f"--stop-address={sum(span)}"]
    triple = ["--triple=armv7"] if Path(binary).read_bytes()[18] == 40 else []
    listing = run("llvm-objdump", "-d", "--no-show-raw-insn", *triple, *limits, binary).stdout
    return [(int(at, 16), text) for at, text in re.findall(r"^ +(\w+):\s+(\w.*)", listing, re.M)]


def return_address(binary, caller):
    code = instructions(binary, spans(binary)[caller])
    (call,) = [i for i, (_, text) in enumerate(code) if re.match(r"(bl[xr]?|callq?)\s", text)]
    is_thumb = any(address % 4 for address, _ in code) and Path(binary).read_bytes()[18] == 40
    return code[call + 1][0] | is_thumb


def profile(stacks, *modules):
    """`modules` holds (binary, bias)."""
    maps = [
        (*formats.code_mapping(file, bias), f"/opt/{Path(file).name}") for file, bias in modules
    ]
    layout = "<Q" if Path(modules[0][0]).read_bytes()[4] == 2 else "<I"
    return formats.gperftools_profile("p", [(1, stack) for stack in stacks], maps, layout)


def stacks_below(binary, chains, given=None):
    """Samples each instruction of the first function of each chain, below the callers that follow
    it. Returns {outermost caller: {((name, line), ...)}}, without that caller."""
    stacks = []
    for callee, *callers in chains:
        returns = [BIAS + return_address(binary, caller) for caller in callers]
        stacks += [[BIAS + at, *returns] for at, _ in instructions(binary, spans(binary)[callee])]
    found = {}
    for stack in Stacks("--lines", given or binary, profile(stacks, (binary, BIAS))).stacks:
        frames = [re.fullmatch(r"(.*) \S+:(\d+)", label) for label in stack if label[0] != "["]
        found.setdefault(frames[0][1], set()).add(tuple((f[1], int(f[2])) for f in frames[1:]))
    return found


def kept(binary, *names):
    """gold drops the symbol of a static function that it folds."""
    (span,) = {spans(binary)[name] for name in names if name in spans(binary)}
    return next(name for name in names if spans(binary).get(name) == span)


def check_named(stacks, name):
    assert {stack[0][0] for stack in stacks} == {name}
    assert {frame[0] for stack in stacks for frame in stack[1:]} <= {INLINED.get(name)}
    lines = {line for stack in stacks for _, line in stack if line}
    assert lines and {OWNERS[line - 1] for line in lines} <= {name, INLINED.get(name)}


def either(first, second):
    return {f"{first} [or {second}]", f"{second} [or {first}]"}


@pytest.mark.parametrize(
    "cc, flags",
    [
        (GCC, ""),
        (GCC, "-gdwarf-4 -marm"),
        (GXX, "-xc++"),
        (GCC, GOLD),
        (CLANG, LLD),
        pytest.param(AARCH64, "", marks=pytest.mark.heavy),
        pytest.param(X86_GCC, f"-fno-asynchronous-unwind-tables {GOLD}", marks=pytest.mark.heavy),
        pytest.param(GXX, f"-xc++ {GOLD}", marks=pytest.mark.heavy),
        pytest.param(GCC, "-flto -rdynamic", marks=pytest.mark.heavy),
        pytest.param(CLANG, f"{LLD} -gdwarf-4", marks=pytest.mark.heavy),
        pytest.param(CLANGXX, f"-xc++ {LLD}", marks=pytest.mark.heavy),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else value[-24:],
)
def test_the_call_site_chooses(cc, flags):
    binary = folded(cc, flags)
    groups = [("scan_packets", "scan_samples")] + [("sum_near", "sum_far")] * ("icf=" in flags)
    chains = [(kept(binary, *group), f"via_{name}") for group in groups for name in group]
    found = stacks_below(binary, chains)
    assert len(found) == len(chains)
    for caller, stacks in found.items():
        check_named(stacks, caller.removeprefix("via_"))
    names = {name for stacks in found.values() for stack in stacks for name, _ in stack}
    assert len(names & set(INLINED.values())) == (2 if "gold" in flags else 1)


@pytest.mark.parametrize("cc, flags", [(GCC, GOLD), (CLANG, LLD)], ids=["gold", "lld"])
def test_a_folded_caller_never_lends_its_twins_call(cc, flags):
    binary = folded(cc, flags)
    scan = kept(binary, "scan_packets", "scan_samples")
    outer = kept(binary, "outer_packets", "outer_samples")
    found = stacks_below(binary, [(scan, outer, "via_outer_samples"), (scan, outer)])
    chains = {(stack[0][0], stack[1][0]) for stack in found.pop("via_outer_samples")}
    assert chains == {("outer_samples", "scan_samples")}
    ((caller, stacks),) = found.items()
    assert caller in either("outer_packets", "outer_samples")
    assert {name for stack in stacks for name, _ in stack} < either("scan_packets", "scan_samples")


@pytest.mark.parametrize("cc, flags", [(GCC, GOLD), (CLANG, LLD)], ids=["gold", "lld"])
def test_an_indirect_call_decides_nothing(cc, flags):
    binary = folded(cc, flags)
    stacks = stacks_below(binary, [("sum_far", "via_pointer")])["via_pointer"]
    (name,) = {name for ((name, _),) in stacks}
    assert name in either("sum_near", "sum_far")
    assert {OWNERS[line - 1] for ((_, line),) in stacks if line} == {name.split()[0]}
    for flags in (["--text"], ["--json"], ["--dot"], ["--flamegraph"], ["--callgrind"], ["--html"]):
        assert name in crossprof(*flags, binary, "p").stdout
    for written in ("a.pb.gz", "a.raw"):
        crossprof(binary, "p", "-o", written)
        assert set(Stacks(written).leaves) == {name}


@pytest.mark.parametrize("strip", [False, True], ids=["dwarf", "symbols"])
@pytest.mark.parametrize("cc, flags", [(GCC, ""), (CLANG, LLD)], ids=["gcc", "lld"])
def test_addr2line_agrees_with_reports(cc, flags, strip):
    binary = folded(cc, flags)
    if strip:
        build.binutil("strip", "--strip-debug", binary, "-o", "app")
        binary = "./app"
    addresses = [spans(binary)[name][0] + 4 for name in ("scan_samples", "render_frame")]
    printed = crossprof("-fie", binary, *map(hex, addresses), name="crossprof-addr2line").stdout
    names = printed.splitlines()[::2]
    assert names == names_at(binary, addresses, binary)
    assert names[0] in either("scan_packets", "scan_samples")
    # With no DWARF, only a linker that cannot fold shows that `rf` is an alias.
    assert names[1] == ("render_frame" if not strip else "rf [or render_frame]" if flags else "rf")


@pytest.mark.parametrize("cc", [GCC, X86_GCC], ids=["arm", "x86-64"])
def test_the_import_chooses_in_stripped_files(cc):
    body = "(int n) { return n * n + 77; }\n"
    Path("lib.c").write_text(f"int area{body}int power{body}")
    Path("app.c").write_text(
        "int area(int), power(int);\nint main(void) { return 0; }\n"
        "int via_area(int n) { return area(n) + 1; }\n"
        "int via_power(int n) { return power(n) + 2; }\n"
    )
    run(*cc, "-O2", "-shared", "-fPIC", *GOLD.split(), "lib.c", "-o", "libmath.so")
    run(*cc, "-O2", "app.c", "libmath.so", "-o", "app")
    leaf = 2 * BIAS + spans("libmath.so")["area"][0]
    build.stripped("libmath.so", "libmath.so")
    stacks = [[leaf, BIAS + return_address("app", f"via_{name}")] for name in ("area", "power")]
    found = Stacks("./app", profile([*stacks, [leaf]], ("app", BIAS), ("libmath.so", 2 * BIAS)))
    assert found.count("via_area", "area") == found.count("via_power", "power") == 1
    assert found.count("area [or power]") == 1


def test_constructor_variants_and_allocator_aliases_are_one_function():
    Path("a.cc").write_text(
        "struct Part { Part(); ~Part(); int n; };\n"
        "Part::Part() : n(3) {}\nPart::~Part() { *(volatile int *)&n = 9; }\n"
        'extern "C" void *my_malloc(unsigned n) { return (char *)0 + n; }\n'
        'extern "C" void *malloc(unsigned) __attribute__((alias("my_malloc")));\n'
        'void *operator new(unsigned) __attribute__((alias("my_malloc")));\n'
    )
    for debug in ("-g", "-g0"):
        run(*GXX, "-O2", debug, "-shared", "-fPIC", "a.cc", "-o", "app")
        addresses = [spans("app")[name][0] for name in ("Part::Part", "Part::~Part", "malloc")]
        names = names_at("app", addresses, "./app")
        assert names[:2] == ["Part::Part", "Part::~Part"] and names[2] in ("malloc", "operator new")


def test_libcs_exports_have_one_name_with_and_without_its_debug_file():
    starts = sorted({start for start, size in functions(LIBC).values() if size})
    exported = functions(LIBC)
    plain = names_at(LIBC, starts, LIBC)
    assert len(starts) > 1500 and not [name for name in plain if "[or" in name]
    described = names_at(LIBC, starts, "--sysroot", DEBUG, LIBC)
    public = {name for name in plain if name[0] != "_" and name in exported}
    assert {"free", "malloc", "strchr", "open64"} <= public
    assert public <= set(described)
    asked = "".join(f"{start:x}\n" for start in starts)
    printed = crossprof(
        "--sysroot", DEBUG, "-afie", LIBC, name="crossprof-addr2line", input=asked
    ).stdout
    outermost = [answer.splitlines()[-2] for answer in re.split(r"0x\w+\n", printed)[1:]]
    assert outermost == [name.split("@")[0] for name in described]


def test_static_functions_of_one_name_and_a_unit_with_no_dwarf():
    for name in ("left", "right", "bare"):
        helper = "helper" if name != "bare" else "vendor"
        Path(f"{name}.c").write_text(
            f"static __attribute__((noinline)) int {helper}(int n) {{ return n * n + 77; }}\n"
            f"int via_{name}(int n) {{ return {helper}(n) + {len(name) + ord(name[0])}; }}\n"
        )
        run(
            *CLANG,
            "-O2",
            "-g0" if name == "bare" else "-g",
            "-ffunction-sections",
            "-c",
            f"{name}.c",
        )
    run(*CLANG, "-shared", *LLD.split(), "left.o", "right.o", "bare.o", "-o", "app")
    leaf = BIAS + spans("app")["vendor"][0]
    stacks = [
        [leaf, BIAS + return_address("app", f"via_{name}")] for name in ("left", "right", "bare")
    ]
    found = Stacks("./app", profile(stacks, ("app", BIAS)))
    assert (
        found.count("via_left", "helper@left.c") == found.count("via_right", "helper@right.c") == 1
    )
    assert found.count("via_bare", "helper@left.c [or helper@right.c, vendor]") == 1


def test_overloads_and_gccs_aliases_for_old_manglings():
    body = "{ volatile int sum = 1; while (n--) sum += n; return sum; }\n"
    Path("a.cc").write_text(
        f"static __attribute__((noinline)) int count(int n) {body}"
        f"static __attribute__((noinline)) int count(long n) {body}"
        "int both(int n) { return count(n) + count(long(n) + 1); }\n"
        "template <class T, class... A> T make(T *, A &&...) { return 3; }\n"
        "template int make(int *, char &&);\n"
    )
    run(*GXX, "-O2", "-g", "-fabi-compat-version=2", "-shared", "-fPIC", "a.cc", "-o", "app")
    symbols = functions("app")
    (make,) = {start for name, (start, _) in symbols.items() if "make" in name}
    assert sum("make" in name for name in symbols) == 2
    names = names_at("app", [symbols["_ZL5counti"][0], make], "./app")
    assert names[0] in either("count(int)", "count(long)") and names[1] == "make"
