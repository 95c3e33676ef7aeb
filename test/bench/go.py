"""Whole stacks in Go programs."""
from support import go
from support.go_stepper import GoTrace
from support.paths import run
from support.report import parse_samples, tool

from .common import row

SECONDS = 20
RATE = {"CPUPROFILE_FREQUENCY": 250}


def stacks():
    """a stripped Go service, with no debug files; wrong callers are counted by single-stepping"""
    row("", "whole", "samples", "wrong/steps", "incomplete")
    for label, arch in (("armhf", "arm"), ("aarch64", "arm64")):
        board, preload = go.target(arch)
        binary = go.stripped(go.program(go.WORK, arch))
        board.profile(binary, SECONDS, preload=preload, env=RATE)
        listing = run(tool("crossprof"), "--samples", "--sysroot", board.root, binary, "cpu.prof")
        found = parse_samples(listing.stdout)
        total = sum(each.count for each in found)
        whole = sum(each.count for each in found if each.frames[-1] != "[incomplete]")
        stepped = go.program(["go_steps.go"], arch)
        trace = GoTrace(board, stepped, arch == "arm64")
        wrong, incomplete = trace.check("--sysroot", board.root, go.stripped(stepped))
        steps = f"{len(wrong)}/{len(trace.truth)}"
        row(label, f"{100 * whole / total:.2f}%", total, steps, len(incomplete))
