"""Names with long lists of parameters, in reports and as patterns."""
import json
import random
import re

import pytest

from support import build, formats, named, recorded
from support.report import crossprof, table

MAPPER = "Eigen::internal::blas_data_mapper const&"
DOUBLE = f"gebp::run({MAPPER}, double const*, int, int, double)"
FLOAT = f"gebp::run({MAPPER}, float const*, int, int, float)"
WIDE = f"gebp::run({MAPPER}, float const*, long, int, float)"
NAMES = {
    DOUBLE: "gebp::run(.., double const*, ..)",
    FLOAT: "gebp::run(.., float const*, int, ..)",
    WIDE: "gebp::run(.., float const*, long, ..)",
    f"assign({MAPPER}, Eigen::Product const&)": "assign(.., Product const&)",
    f"assign({MAPPER}, Eigen::Product const&, int)": "assign(.., Product const&, ..)",
    f"draw({MAPPER}, gl::Shape&)": "draw(.., gl::Shape&)",
    f"draw({MAPPER}, vk::Shape&)": "draw(.., vk::Shape&)",
    f"Map::operator[]({MAPPER}, int)": "Map::operator[](blas_data_mapper const&, ..)",
    f"Map::operator[]({MAPPER}, int) const": "Map::operator[](blas_data_mapper const&, ..) const",
    f"operator<<({MAPPER}, void (*)(int, char))": "operator<<(.., void (*)(int, char))",
    f"operator<<({MAPPER}, char**)": "operator<<(.., char**)",
    f"sort({MAPPER})::{{lambda({MAPPER})#1}}::operator()": "sort(..)::{lambda(..)#1}::operator()",
    f"f({MAPPER}, int) [or f({MAPPER}, long)]": "f(.., int) [or f(.., long)]",
    f"g({MAPPER}, int)@a.cc": "g(blas_data_mapper const&, ..)@a.cc",
    "drop::<alloc::vec::Vec<app::codec::frames::Frame>>": "drop::<Vec<Frame>>",
    **{
        name: name
        for name in (
            "digest(char const*, int)",
            "Flags::operator|",
            "Flags::operator()",
            "Flags::operator new[]",
            "fft.(*AVeryLongNameForATransformPlanOfGo).Execute",
            "<app::codec::Decoder as core::iter::traits::iterator::Iterator>::next",
        )
    },
}


def profile_of(path, names):
    return named.write(path, [(["main", name], at + 1) for at, name in enumerate(names)])


def leaves(*arguments):
    return {name: own for name, (own, _) in table(crossprof(*arguments).stdout).items() if own}


def labelled(*arguments):
    rows = json.loads(crossprof("--json", *arguments).stdout)["rows"]
    return {row["label"]: row["own"] for row in rows if row["own"]}


def focused(pattern, *arguments):
    return labelled(f"--focus={pattern}", *arguments)


def test_rows_show_only_what_tells_them_apart():
    profile_of("p", NAMES)
    assert leaves("p") == {name: at + 1 for at, name in enumerate(NAMES.values())}
    assert set(leaves(profile_of("reversed", reversed(NAMES)))) == set(NAMES.values())
    assert set(leaves("--no_strip_temp", "p")) == set(NAMES)
    for flag in ("--tree", "--flamegraph"):
        output = crossprof(flag, "p").stdout
        assert NAMES[DOUBLE] in output and MAPPER not in output
    for flag in ("--collapsed", "--callgrind", "--samples"):
        assert DOUBLE in crossprof(flag, "p").stdout
    rows = json.loads(crossprof("--json", "p").stdout)["rows"]
    assert {row["name"]: row["label"] for row in rows} == {
        **NAMES,
        "main": "main",
    }


def test_a_copied_name_matches_itself_alone():
    profile_of("p", NAMES)
    for at, name in enumerate(NAMES.values()):
        assert focused(name, "p") == {name: at + 1}
    assert focused(DOUBLE, "p") == focused("int, int, double", "p") == {NAMES[DOUBLE]: 1}


def test_a_mistyped_expression_that_looks_like_a_name_is_an_error():
    profile_of("p", ["f(char**)", "f(int)"])
    assert focused("f(char**)", "p") == {"f(char**)": 1}
    message = crossprof("--ignore=f(int|*)", "p", status=1).stderr
    assert "--ignore=f(int|*): quantifier" in message and "Nor is it the name" in message


def test_a_copied_name_matches_where_the_instances_are_others():
    profile_of("p", [DOUBLE, FLOAT, WIDE])
    assert set(focused("gebp::run(.., float const*, ..)", "p")) == {NAMES[FLOAT], NAMES[WIDE]}
    assert list(focused(NAMES[FLOAT], profile_of("two", [DOUBLE, FLOAT])).values()) == [2]


@pytest.mark.parametrize("saved", ["base.pb.gz", "base.raw"])
def test_a_saved_base_with_other_instances_matches(saved):
    crossprof(profile_of("base", [DOUBLE, FLOAT]), "-o", saved)
    named.write("p", [(["main", FLOAT], 12), (["main", WIDE], 5)])
    found = labelled(f"--base={saved}", "p")
    assert found == {NAMES[DOUBLE]: -1, NAMES[FLOAT]: 10, NAMES[WIDE]: 5}


def test_names_stay_distinct_whatever_their_parameters():
    chance = random.Random(1)
    types = ["int", "int", "int", "a::Thing const&", "b::Thing const&", "Thing const&", ".."]
    names = {
        f"f{chance.randrange(300)}({', '.join(chance.choices(types, k=chance.randint(0, 9)))})"
        for _ in range(1500)
    }
    pieces = ["(", ")", "<", ">", ", ", "::", "operator", "{", "[or ", "@", "x" * 20, ".", " "]
    names |= {"n" + "".join(chance.choices(pieces, k=12)) + "n" for _ in range(1500)}
    assert len(leaves(profile_of("p", names))) == len(names)
    for flag in ("--flamegraph", "--dot"):
        crossprof(flag, "--nodefraction=0", "p")


def test_real_instances_match_their_rows_in_listings_and_across_a_base():
    binary = build.program("containers.cc")
    symbols = build.binutil("nm", "-C", binary)
    starts = {
        number: int(re.search(rf"(\w+) . .*::weigh<{number}>", symbols)[1], 16) & ~1
        for number in ("float", "double")
    }
    for path, numbers in (("both", starts), ("one", ["float"])):
        journal = formats.Journal()
        journal.module(binary, 0x400000, program=True)
        for number in numbers:
            journal.sample(0x400000 + starts[number], thumb=True, weight=7)
        journal.write(path)
    names = [f"warehouse::inventory::weigh(.., {number}, ..)" for number in starts]
    assert set(leaves("--noinlines", binary, "both")) == set(names)
    listing = crossprof(f"--list={names[0]}", binary, "both").stdout
    assert listing.count("ROUTINE") == 1 and names[0] in listing
    assert focused(names[0], "--noinlines", binary, "one") == {"warehouse::inventory::weigh": 7}
    for saved in ("one.pb.gz", "one.raw"):
        crossprof("--noinlines", binary, "one", "-o", saved)
    for base in ("one", "one.pb.gz", "one.raw"):
        assert leaves("--noinlines", f"--base={base}", binary, "both") == {names[1]: 7}
    assert "weigh<float>" in crossprof("--no_strip_temp", binary, "both").stdout


def test_a_name_may_be_copied_with_its_inline_mark():
    profile = recorded.shares()
    assert focused("spin (inline)", *profile) == focused("^spin$", *profile) != {}
