"""A function that a tail call has left is listed, but no instruction or line is guessed for it."""
import re

from support import build
from support.paths import ROOT, run
from support.report import crossprof

SOURCE = r"""
#include <time.h>
volatile int counter;
__attribute__((noinline)) void parse(void) { while (++counter % 100000 || clock() < 200000) {} }
__attribute__((naked, noinline)) void on_packet(int kind)
{
    __asm__("cmp r0, #5\n bgt 1f\n b parse\n 1: b parse");
}
int main(int argc, char **argv) { on_packet(argc); return 0; }
"""


def test_one_of_two_tail_calls_is_charged_to_the_function_alone(board):
    run(*build.GCC, "-O2", "-g", "-xc", "-", "-o", "app", input=SOURCE)
    board.profile("./app")
    listed, code = (
        crossprof(f"--{kind}=on_packet", "--sysroot", ROOT, "app", "cpu.prof")
        for kind in ("list", "disasm")
    )
    assert "not known from which line" in listed.stderr and "-g" not in listed.stderr
    assert int(re.search(r"(\d+) samples \(flat", code.stdout)[1]) > 5
    assert set(re.findall(r"^ +(\S+) +(\S+) +\w+: ", code.stdout, re.M)) == {(".", ".")}
