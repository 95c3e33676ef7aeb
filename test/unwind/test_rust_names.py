"""Symbols as rustc 1.95 makes them, put on assembly so that no Rust toolchain is needed."""
from pathlib import Path

import pytest

from support.build import CLANG, GCC
from support.paths import run
from support.report import Stacks, crossprof, table
from support.symbols import functions, names_at, profile_of

LEGACY = {
    "_ZN1r4glue24_$LT$impl$u20$r..Dec$GT$3run17h5f9a23c8c2b510e6E": "r::glue::<impl r::Dec>::run",
    "_ZN1r4glue24_$LT$impl$u20$r..Enc$GT$3run17h20281e34db7229e8E.llvm.81723": (
        "r::glue::<impl r::Enc>::run"
    ),
    "_ZN33_$LT$r..Dec$u20$as$u20$r..Run$GT$2go17h8f4d856ea4bf65f2E": "<r::Dec as r::Run>::go",
    "_ZN1r10W$LT$T$GT$3get17h3e7963634f565960E": "r::W<T>::get",
    "_ZN1r4call17h0d82b04c99965217E.llvm.5": "r::call",
    # Only the hash tells instances apart, or the closures of one function.
    "_ZN1r3mix17h0632161aea144281E": "r::mix::h0632161aea144281",
    "_ZN1r3mix17h13a3c0fd218682dfE": "r::mix::h13a3c0fd218682df",
    "_ZN1r4main28_$u7b$$u7b$closure$u7d$$u7d$17h4d61d863015b0077E": (
        "r::main::{{closure}}::h4d61d863015b0077"
    ),
    "_ZN1r4main28_$u7b$$u7b$closure$u7d$$u7d$17h60e6db987b046454E": (
        "r::main::{{closure}}::h60e6db987b046454"
    ),
}
V0 = {
    "_RINvCs6GmmlP4bgsG_1r3mixhEB2_": "r::mix::<u8>",
    "_RINvCs6GmmlP4bgsG_1r3mixmEB2_.llvm.99": "r::mix::<u32>",
    "_RNCNvCs6GmmlP4bgsG_1r4main0B3_": "r::main::{closure#0}",
    "_RNCNvCs6GmmlP4bgsG_1r4mains_0B3_": "r::main::{closure#1}",
    "_RNvMs0_Cs6GmmlP4bgsG_1rINtB5_1WhE3getB5_": "<r::W<u8>>::get",
    "_RNvMs0_Cs6GmmlP4bgsG_1rINtB5_1WmE3getB5_": "<r::W<u32>>::get",
    "_RNvYNtCs6GmmlP4bgsG_1r3DecNtB4_3Run4dfltB4_": "<r::Dec as r::Run>::dflt",
    "_RNCINvNtCsjrHSEGnQ3l9_3std2rt10lang_startuE0Cs6GmmlP4bgsG_1r": (
        "std::rt::lang_start::<()>::{closure#0}"
    ),
    # Two versions of one crate.
    "_RNvCs0_3zip4read": "zip[2]::read",
    "_RNvCs1_3zip4read": "zip[3]::read",
}


def library(*groups, to="app"):
    """Each group of symbols gets one function. Returns their addresses."""
    text = ""
    for group in groups:
        text += "".join(
            f'.type "{name}", %function\n.size "{name}", 4\n"{name}":\n' for name in group
        )
        text += "bx lr\n"
    Path("a.s").write_text(text)
    run(*GCC, "-shared", "-nostdlib", "a.s", "-o", to)
    return [functions(to)[group[0]][0] for group in groups]


@pytest.mark.parametrize("symbols", [LEGACY, V0], ids=["legacy", "v0"])
def test_names_are_whole_and_distinct(symbols):
    addresses = library(*([name] for name in symbols))
    assert names_at("app", addresses, "./app") == list(symbols.values())
    for written in ("a.pb.gz", "a.raw"):
        crossprof("./app", "points.prof", "-o", written)
        assert set(Stacks(written).leaves) == set(symbols.values())
    printed = crossprof("-Cfe", "app", *map(hex, addresses), name="crossprof-addr2line").stdout
    truth = run("c++filt", "-i", *(name.split(".llvm.")[0] for name in symbols)).stdout
    assert printed.splitlines()[::2] == truth.splitlines()


def test_functions_that_llvm_merged():
    addresses = library(list(V0)[2:4])
    assert names_at("app", addresses, "./app") == ["r::main::{closure#0} [or r::main::{closure#1}]"]


def test_a_new_hash_does_not_keep_builds_from_comparing():
    for name, digits in (("old", "0d82b04c99965217"), ("new", "5f9a23c8c2b510e6")):
        addresses = library([f"_ZN1r4call17h{digits}E"], to=name)
        profile_of(name, addresses * len(digits.strip("0")), to=f"{name}.prof")
    rows = table(crossprof("./new", "./old", "new.prof", "--base=old.prof").stdout)
    assert rows["r::call"] == (1, 1)


@pytest.mark.reads_dwarf
def test_inlined_frames():
    """clang puts an assembly label into DWARF as the linkage name, as rustc does its symbols."""
    symbols = {name: text for name, text in [*LEGACY.items(), *V0.items()] if "llvm" not in name}
    source = "volatile int v;\n"
    for number, name in enumerate(symbols):
        source += f'static inline void f{number}() __asm__("{name}");\n'
        source += f"static inline void f{number}() {{ v = {number}; }}\n"
    source += f"int main() {{ {''.join(f'f{n}();' for n in range(len(symbols)))} }}\n"
    Path("a.cc").write_text(source)
    run(*CLANG, "-O2", "-g", "a.cc", "-o", "app")
    start, size = functions("app")["main"]
    found = Stacks("./app", profile_of("app", range(start, start + size, 4)))
    assert set(found.leaves) - {"main"} == set(symbols.values())


@pytest.mark.reads_dwarf
def test_dwarf_gives_legacy_names_their_arguments():
    """The DWARF is clang's, made from LLVM IR with rustc's language and names."""
    plain = ["mix<u8>", "mix<u32>", "{closure#0}", "{closure#1}<i8>"]
    symbols = dict(zip(list(LEGACY)[-4:], plain))
    text = """!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "r.rs", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
"""
    for number, (symbol, name) in enumerate(symbols.items(), 10):
        text += f"""define void @"{symbol}"() !dbg !{number} {{
  ret void, !dbg !DILocation(line: {number}, scope: !{number})
}}
!{number} = distinct !DISubprogram(name: "{name}", linkageName: "{symbol}", file: !1,
  line: {number}, type: !3, spFlags: DISPFlagDefinition, unit: !0)
"""
    Path("r.ll").write_text(text)
    run(*CLANG, "-shared", "-nostdlib", "r.ll", "-o", "app")
    assert names_at("app", [functions("app")[symbol][0] for symbol in symbols], "./app") == [
        "r::mix::<u8>",
        "r::mix::<u32>",
        "r::main::{closure#0}",
        "r::main::{closure#1}::<i8>",
    ]
