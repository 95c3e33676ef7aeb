"""Usage: fuzz FUZZER SECONDS [TARGET...]
Replays the inputs in found/ and the seeds, and then fuzzes each target for SECONDS."""
import os
import re
import resource
import sys
import tempfile
from pathlib import Path

from support.paths import CACHE, run

from . import core_seeds, perf_seeds, runtime_seeds, seeds

FOUND = Path(__file__).parent / "found"
LIMITS = ("-timeout=25", "-rss_limit_mb=2500", "-malloc_limit_mb=1000", "-max_len=65536")


def fuzz(fuzzer, target, inputs, seconds):
    """What the fuzzer has learnt is kept, so that the next run goes on from there."""
    corpus, fresh = Path(f"{CACHE}-fuzz") / target, Path(target)
    corpus.mkdir(parents=True, exist_ok=True)
    fresh.mkdir()
    for number, data in enumerate(
        inputs + [path.read_bytes() for path in FOUND.glob(f"{target}-*")]
    ):
        (fresh / str(number)).write_bytes(data)
    work = [f"-max_total_time={seconds}", corpus] if seconds else ["-runs=0"]
    env = {"FUZZ_TARGET": target, "FUZZ_PROGRAM": "shapes", "TMPDIR": Path.cwd()}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = run(
        fuzzer,
        *LIMITS,
        f"-artifact_prefix={FOUND}/{target}-",
        *work,
        fresh,
        env=env,
        check=False,
        timeout=None,
    )
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
    if result.returncode:
        print(re.sub(r"^(#\d+\t|INFO).*\n", "", result.stderr, flags=re.M)[-6000:])
    runs, edges = (re.findall(r"^#(\d+).*cov: (\d+)", result.stderr, re.M) or [(0, 0)])[-1]
    outcome = "FAILED" if result.returncode else "passed"
    print(f"{target:12} {outcome}: {runs} runs, {edges} edges, {used:.0f} s of CPU", flush=True)
    return result.returncode == 0


def main(fuzzer, seconds, *targets):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        inputs = {**seeds.profiles(), **seeds.binaries(), **runtime_seeds.runtimes()}
        inputs.update(perf_seeds.perf_data())
        for name, more in core_seeds.crashes().items():
            inputs[name] = inputs.get(name, []) + more
        return all([fuzz(fuzzer, name, inputs[name], int(seconds)) for name in targets or inputs])


sys.exit(not main(*sys.argv[1:]))
