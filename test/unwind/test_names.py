"""Functions, inline chains and lines, against llvm-symbolizer and binutils."""
import random
import re
import shutil
from pathlib import Path

import pytest

from support import build, report
from support.build import AARCH64, CLANG, CLANGXX, GCC, GXX, binutil
from support.cases import combinations
from support.paths import DEBUG, LIBC, PRELOAD, PROGRAMS, ROOT, run
from support.symbols import differences, functions, llvm_frames, names_at, original, our_frames
from support.symbols import profile_of

pytestmark = pytest.mark.reads_dwarf
LUA = ROOT / "usr/bin/lua5.4"


def some_addresses(binary, count, step=2):
    spans = set(functions(binary).values())
    addresses = sorted({start + at for start, size in spans for at in range(0, size, step)})
    return sorted(random.Random(1).sample(addresses, min(count, len(addresses))))


def check_against_llvm(binary, truth, *arguments, count=2500, least=1000, step=2):
    """`truth` is the file that llvm-symbolizer reads."""
    symbols = functions(truth)
    addresses = some_addresses(truth, count, step)
    ours, messages = our_frames(binary, addresses, *arguments)
    theirs = llvm_frames(truth, addresses)
    assert len(addresses) >= least
    wrong = differences(ours, theirs, symbols)
    assert not wrong, f"{len(wrong)} differ: {wrong[:2]}"
    assert "inlined" not in messages and "DWARF" not in messages
    return theirs


def stress(*flags, cc=GXX):
    return build.program("stress.cc", *flags, PRELOAD, cc=cc)


@pytest.mark.parametrize(
    "cc, version",
    combinations([GXX, CLANGXX], [2, 3, 4, 5], quick=[(GXX, 4), (GXX, 5), (CLANGXX, 5)]),
    ids=lambda value: value[0] if isinstance(value, tuple) else None,
)
def test_dwarf_versions(cc, version):
    binary = stress(f"-gdwarf-{version}", cc=cc)
    theirs = check_against_llvm(binary, binary, binary)
    assert max(map(len, theirs.values())) >= 5


@pytest.mark.parametrize(
    "cc, flags",
    [
        (GCC, "-marm -O0 -no-pie"),
        (GCC, "-fuse-ld=gold -Os"),
        (GCC, "-Wl,-z,separate-code,-z,max-page-size=65536"),
        (CLANG, "-flto -fuse-ld=lld"),
        (GCC, "-gdwarf-2 -gstrict-dwarf -ffunction-sections"),
        (CLANG, "-fuse-ld=lld -mthumb -ffunction-sections"),
        (AARCH64, "-O3"),
    ],
)
def test_linkers_and_layouts(cc, flags):
    binary = build.program("life.c", *flags.split(), cc=cc)
    check_against_llvm(binary, binary, binary, least=700, step=4 if cc == AARCH64 else 2)


@pytest.mark.heavy
def test_debians_libc():
    debug = build.debug_file_of(LIBC, DEBUG)
    addresses = some_addresses(debug, 4000)
    ours, _ = our_frames(LIBC, addresses, "--sysroot", DEBUG, LIBC)
    wrong = differences(ours, llvm_frames(debug, addresses), functions(debug))
    assert len(wrong) <= 4, wrong[:3]


def test_debians_lua_with_its_dwz_file():
    """llvm-symbolizer 14 cannot follow dwz, so elfutils has the names."""
    debug = build.debug_file_of(LUA, DEBUG)
    shared = re.search(
        r"/usr/lib/debug/\S+", run("readelf", "-p", ".gnu_debugaltlink", debug).stdout
    )[0]
    Path("link").write_bytes(
        bytes(DEBUG / shared[1:]) + b"\0" + bytes.fromhex(build.build_id(DEBUG / shared[1:]))
    )
    binutil("objcopy", "--update-section", ".gnu_debugaltlink=link", debug, "truth")
    addresses = some_addresses(debug, 2000)
    ours, messages = our_frames(LUA, addresses, "--sysroot", DEBUG, LUA)
    assert "inlined" not in messages
    lines, symbols = llvm_frames(debug, addresses), functions(debug)
    answers = re.split(
        r"0x\w+\n",
        run("eu-addr2line", "-afi", "-e", "truth", *map(hex, addresses), check=False).stdout,
    )[1:]
    assert len(answers) == len(addresses) == 2000
    for address, answer in zip(addresses, answers):
        assert [frame[1:] for frame in ours[address]] == [frame[1:] for frame in lines[address]]
        *inlined, outer = (frame[0].split("@")[0] for frame in ours[address])
        assert inlined == [name.split()[0] for name in answer.split("\n")[:-3:2]]
        holders = [name for name, (start, size) in symbols.items() if 0 <= address - start < size]
        assert original(outer) in map(original, holders)


@pytest.mark.parametrize("how", ["zlib-gabi", "zlib-gnu", "zstd"])
def test_packed_sections(how):
    binutil("objcopy", f"--compress-debug-sections={how}", stress(), "packed")
    assert Path("packed").stat().st_size < 0.7 * stress().stat().st_size
    check_against_llvm(stress(), stress(), "packed")


def test_dwz_with_and_without_its_shared_file():
    for name in ("app", "other"):
        shutil.copy(stress("-gdwarf-4"), name)
    Path("root/usr/lib/debug/.dwz").mkdir(parents=True)
    run(
        "dwz",
        "-m",
        "root/usr/lib/debug/.dwz/shared",
        "-M",
        "/usr/lib/debug/.dwz/shared",
        "app",
        "other",
    )
    theirs = check_against_llvm("app", stress("-gdwarf-4"), "--sysroot", "root", "./app")

    Path("root").rename(Path("../gone").with_name(Path.cwd().name + "-gone"))
    ours, messages = our_frames("app", list(theirs), "./app")
    assert (
        "some inlined functions are not named: they are in /usr/lib/debug/.dwz/shared" in messages
    )
    outer = [{address: frames[-1:] for address, frames in each.items()} for each in (ours, theirs)]
    assert not differences(*outer, functions("app"))
    assert not any("DW_FORM" in name for frames in ours.values() for name, *_ in frames)


@pytest.mark.heavy
@pytest.mark.parametrize("package", [False, True], ids=["dwo", "dwp"])
@pytest.mark.parametrize("cc, version", [(GXX, 4), (GXX, 5), (CLANGXX, 5)])
def test_split_dwarf(cc, version, package):
    """With libdwarf 2, as the plain build. With the old one, the outer function and a notice."""
    flags = [
        "-O2",
        f"-gdwarf-{version}",
        "-D_GNU_SOURCE",
        f"-I{build.AGENT}/include",
        "-c",
        PROGRAMS / "stress.cc",
    ]
    run(*cc, *flags, "-gsplit-dwarf", "-o", "app.o")
    run(*cc, "app.o", PRELOAD, "-o", "app")
    plain = stress(f"-gdwarf-{version}", cc=cc)
    if package and cc == GXX and version == 5:
        package = False  # Neither packager takes gcc's version 5 units.
    if package:
        run("llvm-dwp", "app.dwo", "-o", "app.dwp")
        Path("app.dwo").unlink()
    if "libdwarf 2." in report.crossprof("--version").stdout:
        check_against_llvm("app", plain, "./app")
        return
    addresses = some_addresses("app", 1500)
    ours, messages = our_frames("app", addresses, "./app")
    assert "misreads .dwo and .dwp files; build crossprof with libdwarf 2" in messages
    theirs = llvm_frames(plain, addresses)
    outer = {address: [(frames[-1][0], *frames[0][1:])] for address, frames in theirs.items()}
    assert not differences(ours, outer, functions("app"))


def test_mini_debug_info():
    binary = build.program("shares.c")
    binutil("objcopy", "--only-keep-debug", binary, "mini")
    binutil("strip", "--strip-debug", "mini")
    run("xz", "mini")
    binutil("objcopy", "--add-section", ".gnu_debugdata=mini.xz", build.stripped(binary, "app"))
    assert names_at("app", [functions(binary)["heavy"][0] + 4], "./app") == ["heavy"]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_dwarf_of_dropped_code_is_ignored(linker):
    flags = [
        "-ffunction-sections",
        "-Wl,--gc-sections",
        f"-fuse-ld={linker}",
        PROGRAMS / "dead_code.c",
    ]
    binary = build.program("shares.c", *flags, cc=CLANG if linker == "lld" else GCC)
    symbols = functions(binary)
    assert "dropped" not in symbols and symbols["heavy"][0] % 0x10000 < 6000
    ours, _ = our_frames(binary, some_addresses(binary, 1000), binary)
    assert {file for frames in ours.values() for _, file, _ in frames} <= {
        "shares.c",
        "common.h",
        "??",
    }
    assert not any("dropped" in name for frames in ours.values() for name, *_ in frames)
    assert ours[symbols["heavy"][0]][-1][:2] == ("heavy", "shares.c")


def test_the_edges_of_adjacent_thumb_functions():
    binary = build.program("shapes.c", "-Os", "-lm")
    binutil("strip", "--strip-debug", binary, "-o", "app")
    sized = {
        name: span
        for name, span in functions(binary).items()
        if span[1] and not name.startswith("_")
    }
    addresses = [address for start, size in sized.values() for address in (start, start + size - 2)]
    assert len(sized) > 20
    assert names_at("app", addresses, "./app") == [name for name in sized for _ in range(2)]


@pytest.mark.parametrize(
    "cc, flags",
    [(GCC, ""), (GCC, "-Wl,--long-plt"), (GCC, "-fuse-ld=gold"), (CLANG, "-fuse-ld=lld")],
)
def test_plt_stubs(cc, flags):
    binary = build.program("life.c", *flags.split(), cc=cc)
    imports = re.findall(r"JUMP_SLOT +\w+ +([^@\s]+)", run("readelf", "-rW", binary).stdout)
    listing = run("llvm-objdump", "-d", "-j.plt", "--triple=armv7", binary).stdout
    starts = [int(address, 16) for address in re.findall(r"(\w+):.*\tadd\tr12, pc", listing)]
    assert len(starts) == len(imports) > 30
    for offset in (0, 8):
        assert names_at(binary, [start + offset for start in starts], binary) == [
            f"{name}@plt" for name in imports
        ]


@pytest.mark.parametrize("arguments", [(), ("--sysroot", DEBUG)], ids=["exports", "debug file"])
def test_the_public_name_among_aliases(arguments):
    public = [
        "free",
        "malloc",
        "memcmp",
        "strchr",
        "raise",
        "fwrite",
        "pthread_mutex_lock",
        "qsort",
        "snprintf",
    ]
    symbols = functions(LIBC)
    assert names_at(LIBC, [symbols[name][0] + 2 for name in public], *arguments, LIBC) == public


@pytest.mark.parametrize("flags", ["-O2", "-O2 -flto", "-O2 -gdwarf-4"])
def test_inlined_functions_with_internal_linkage_keep_their_scopes(flags):
    """The truth is in the symbols of a build that inlines nothing."""
    listing = binutil("nm", "-C", build.program("internal.cc", "-O0"))
    expected = {
        re.sub(r"^void |<7>|\(\)( const)?$", "", name).replace("lambda()#", "lambda ")
        for name in re.findall(r" t (.*::.*)", listing)
    }
    binary = build.program("internal.cc", *flags.split())
    start, size = functions(binary)["main"]
    profile_of(binary, range(start, start + size, 2), binary, "p")
    rows = report.table(report.crossprof(binary, "p").stdout)
    assert len(expected) == 6
    assert {name.removesuffix(" (inline)") for name in rows if "(inline)" in name} == expected


def test_the_compilers_copies_of_a_c_function_are_that_function():
    names = ["parse", "parse.isra.0", "parse.part.0.cold", "lone.lto_priv.0", "odd.name"]
    names += ["twin.lto_priv.0", "twin.lto_priv.1.cold"]
    Path("a.s").write_text(
        "".join(f".type {name}, %function\n{name}: nop\n.size {name}, 4\n" for name in names)
    )
    run(*GCC, "-shared", "-nostdlib", "a.s", "-o", "app")
    addresses = [functions("app")[name][0] for name in names]
    assert set(names_at("app", addresses, "./app")) == {
        *"parse lone odd.name twin.lto_priv.0 twin.lto_priv.1".split()
    }


def test_overloads_templates_and_statics():
    for name in ("left", "right"):
        shutil.copy(PROGRAMS / "twin.c", f"{name}.c")
        run(*GCC, "-O2", "-g", f"-DENTRY={name}", "-c", f"{name}.c")
    run(*GXX, "-O2", "-g", PROGRAMS / "overloads.cc", "left.o", "right.o", "-o", "app")
    listing = re.findall(r"(\w+) [TtW] (helper|_ZNK?7control\w+)\n", binutil("nm", "-n", "app"))
    addresses = [int(address, 16) & ~1 for address, _ in listing]
    common = {"control::digest(int)", "control::Gain::operator<", "helper@left.c", "helper@right.c"}
    assert set(names_at("app", addresses, "./app")) == common | {
        "control::digest(std::__cxx11::basic_string const&)",
        "control::smooth(int const*)",
        "control::smooth(float const*)",
        "control::Gain::describe",
    }
    assert set(names_at("app", addresses, "--no_strip_temp", "./app")) > common | {
        "control::smooth<int>",
        "control::smooth<float>",
    }
