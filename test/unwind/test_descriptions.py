"""The facts that describe an unnamed function must be those of its own instructions."""
import pytest

from support import build, references, symbols
from support.paths import run

FIXED = ("-fno-pie", "-no-pie")
BUILDS = {
    "thumb": (build.GCC, ()),
    "arm": (build.GCC, ("-marm",)),
    "thumb-O0": (build.GCC, ("-O0",)),
    "thumb-movw": (build.GCC, FIXED),
    "armv5-literals": (build.ARMEL, FIXED),
    "clang-arm": (build.CLANG, ()),
    "aarch64": (build.AARCH64, ()),
    "x86-64": (build.X86_GCC, ()),
    "x86-64-no-plt": (build.X86_GCC, ("-fno-plt", *FIXED)),
}


@pytest.mark.parametrize("name", BUILDS)
def test_facts_are_those_of_the_source(name):
    cc, flags = BUILDS[name]
    if cc != build.CLANG:
        flags += ("-fno-toplevel-reorder",)
    binary = build.program("described.c", *flags, cc=cc)
    listing = references.Listing(binary)
    found = references.facts_at(build.stripped(binary, "app"), listing.entries)
    facts = {name: found.get(start) for name, (start, _) in symbols.functions(binary).items()}

    for function, each in facts.items():
        assert not (each and each.string) or each.string.startswith(f"{function} ")
    assert facts["passes"][:2] == (["access", "fprintf"], "passes cannot read %s\n")
    assert facts["tail_calls"][:2] == (["perror"], "tail_calls leaves through the library")
    assert facts["hostile"].is_cut and len(facts["hostile"].string) == 48
    assert sorted(facts["many_calls"].calls) == ["getpid", "getppid", "getuid"]
    assert facts["jumps"][:2] == ([], None)
    assert set(facts["never_returns"].calls) <= {"_exit"}
    assert facts["looks_up"][:2] == (["sync"], None)
    assert facts["passes_table"][:2] == (["write"], None)
    if name != "x86-64-no-plt":  # There, only an argument counts.
        assert facts["returns"].string and facts["stores"].string


@pytest.mark.parametrize("cc", [build.GCC, build.AARCH64, build.X86_GCC], ids=lambda cc: cc[0])
def test_the_functions_behind_an_ifunc(cc):
    source = """
        volatile int counter;
        static int plain(void) { return counter + 1; }
        static int fancy(void) { return counter * 3; }
        static void *resolve(long features) { return features & 4096 ? fancy : plain; }
        int compute(void) __attribute__((ifunc("resolve")));
        __attribute__((noinline)) static int other(void) { return counter - 7; }
        int entry(void) { return other() + counter; }"""
    run(*cc, "-O2", "-fPIC", "-shared", "-xc", "-", "-o", "whole.so", input=source)
    found = references.facts_at(
        build.stripped("whole.so", "lib.so"), references.Listing("whole.so").entries
    )
    starts = symbols.functions("whole.so")
    ifuncs = [found[starts[name][0]].ifuncs for name in ("plain", "fancy", "other")]
    assert ifuncs == [["compute"], ["compute"], []]


def test_a_call_of_folded_functions_names_them_all():
    source = """
        volatile int counter;
        __attribute__((noipa)) int red(void) { return counter * 5; }
        __attribute__((noipa)) int blue(void) { return counter * 5; }
        __attribute__((noinline)) static int paint(void) { return red() + counter; }
        int entry(void) { return paint() + counter; }"""
    flags = ("-fPIC", "-shared", "-ffunction-sections", "-fuse-ld=gold", "-Wl,--icf=all,-Bsymbolic")
    run(*build.GCC, "-O2", *flags, "-xc", "-", "-o", "whole.so", input=source)
    start = symbols.functions("whole.so")["paint"][0]
    found = references.facts_at(build.stripped("whole.so", "lib.so"), [start + 1])
    assert found[start].calls in (["blue [or red]"], ["red [or blue]"])


def test_a_round_number_is_no_address():
    """The linker puts a string at the very address that is also a timeout."""
    source = """
        #include <unistd.h>
        __attribute__((section(".late"))) const char text[] = "nothing uses this";
        int main(void) { return usleep(NUMBER) + 1; }"""
    strings = {}
    for number in (1000000, 1000004):
        flags = (f"-DNUMBER={number}", f"-Wl,--section-start=.late={number:#x}", *FIXED)
        run(*build.GCC, "-O2", "-xc", "-", *flags, "-o", "whole", input=source)
        main = symbols.functions("whole")["main"][0]
        facts = references.facts_at(build.stripped("whole", "app"), [main + 1])
        strings[number] = facts[main].string
    assert strings == {1000000: None, 1000004: "nothing uses this"}


@pytest.mark.parametrize(
    "cc",
    [
        build.GCC,
        *(
            pytest.param(cc, marks=pytest.mark.heavy)
            for cc in (build.ARMEL, build.AARCH64, build.X86_GCC)
        ),
    ],
    ids=lambda cc: cc[0],
)
def test_facts_of_a_real_library_agree_with_objdump(cc):
    """The library is the distribution's own build of AddressSanitizer, with nothing exported."""
    archive = run(*cc, "-print-file-name=libasan.a").stdout.strip()
    whole = ("-Wl,--whole-archive", archive, "-Wl,--no-whole-archive")
    run(*cc, "-shared", "-Wl,--exclude-libs=ALL", *whole, "-o", "whole.so")
    listing = references.Listing("whole.so")
    found = references.facts_at(build.stripped("whole.so", "lib.so"), listing.entries)
    code = {start: listing.instructions(start) for start in found}
    with_string = sorted(start for start in found if found[start].string)

    assert len(with_string) > 600
    assert [hex(at) for at in with_string if not listing.uses(code[at], found[at])] == []
    calls = [(at, name) for at in found for name in found[at].calls if name.isidentifier()]
    assert len(calls) > 50
    assert [(hex(at), name) for at, name in calls if name not in listing.callees(code[at])] == []

    others = zip(with_string, reversed(with_string))
    accepted = sum(listing.uses(code[at], found[other]) for at, other in others)
    assert (
        accepted < len(with_string) / 10
    ), "the check can tell one function's strings from another's"
