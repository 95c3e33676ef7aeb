"""Which functions a call graph shows when it has no room for all."""
import pytest

from support import named, recorded
from support.pictures import Flame, Graph
from support.report import crossprof, table

MAIN = ("main", "/work/app/main.cc", 1)
OWN = {"main", "gemm", "svd"}


def chain(prefix, file):
    return [(f"{prefix}wrapper_{at}", file, at + 1) for at in range(120)]


@pytest.mark.parametrize(
    "prefix, file",
    [
        ("Eigen::internal::", "/opt/sdk/sysroot/usr/include/eigen3/Eigen/src/Core/Assign.h"),
        ("Eigen::internal::", "/work/app/libs/eigen/Eigen/src/Core/Assign.h"),
        ("nlohmann::", "/work/app/json.hpp"),
        ("sqlite3_", "/work/app/third_party/sqlite/sqlite3.c"),
        ("serde::de::", "/home/dev/.cargo/registry/src/serde-1.0.152/src/de/mod.rs"),
        ("vendor_", ""),
    ],
)
def test_own_functions_come_before_those_of_libraries(prefix, file):
    gemm, svd = ((name, MAIN[1], 9) for name in ("gemm", "svd"))
    kernel, rotate = ((prefix + name, file, 9) for name in ("kernel", "rotate"))
    stacks = [([MAIN, gemm, *chain(prefix, file), kernel], 99), ([MAIN, svd, rotate], 1)]
    graph = Graph(named.write("p", stacks))
    assert len(graph.nodes) <= 80
    assert OWN | {kernel[0], rotate[0], f"{prefix}wrapper_0"} <= set(graph.nodes)
    assert graph.bold() == OWN or file.endswith("json.hpp")


def test_with_no_source_files_templates_give_way():
    templates = [f"lib::Step<{at}>::run" for at in range(120)]
    stacks = [(["main", "gemm<float>", *templates], 99), (["main", "svd", "rotate"], 1)]
    graph = Graph(named.write("p", stacks))
    assert {"main", "gemm<float>", "svd", templates[-1]} <= set(graph.nodes) and not graph.bold()


def test_many_own_functions_leave_room_for_where_the_time_goes():
    stacks = [([MAIN, *chain("", MAIN[1]), ("inflate", "", 0), ("crc32", "", 0)], 1)]
    assert {"inflate", "crc32"} <= set(Graph(named.write("p", stacks)).nodes)


def test_a_real_program_shows_its_own_functions_and_its_hot_spots():
    profile = recorded.containers()
    rows = table(crossprof(*profile).stdout)
    own = {name for name in rows if name.endswith(("::index", "::stock")) or "::weigh(" in name}
    own = {name for name in own if rows[name][1] > 0.02 * rows["main"][1]}
    graph = Graph("--nodecount=30", *profile)
    assert len(graph.nodes) == 30 and own and own <= graph.bold()
    assert set(list(rows)[:3]) <= set(graph.nodes)
    assert not any(name.startswith(("std::", "__gnu_cxx::")) for name in graph.bold())
    assert max(map(len, rows)) < 130
    cut = [frame.label for frame in Flame(*profile).frames if frame.label.endswith("..")]
    assert cut and not any(label.startswith(("std::", "warehouse::", "(anon")) for label in cut)
