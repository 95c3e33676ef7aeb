"""Runs shell scripts that drive the recorder on a board."""
import shlex

from support.paths import AGENT

LAUNCHER = AGENT / "board/crossprof-agent"

# The shared folder is slow and its traffic is kernel time, so a script works on the board's own
# file system. Any user may write there.
PROLOGUE = """
set -e
results=$PWD
here=$(mktemp -d "$scratch/outside.XXXXXX")
chmod 777 "$here"
cd "$here"
for file in $files; do cp "$file" .; done
jobs_to_end=
last_steps=
finish() {
    code=$?
    set +e
    eval "$last_steps" 2>/dev/null
    [ -z "$jobs_to_end" ] || kill -KILL $jobs_to_end 2>/dev/null
    cd "$here"
    for file in $files; do rm -f "${file##*/}"; done
    find . -maxdepth 1 -type f -exec cp {} "$results" ';'
    rm -rf "$here"
    exit $code
}
trap finish EXIT

# Starts a job, which is killed when the script ends. Its pid is $!.
start() { "$@" & jobs_to_end="$jobs_to_end $!"; }
# Runs a line when the script ends, however it does.
at_end() { last_steps="$1; $last_steps"; }
# Changes a setting in /proc/sys/kernel until the script ends.
setting() {
    at_end "echo $(cat "/proc/sys/kernel/$1") >/proc/sys/kernel/$1"
    echo "$2" >"/proc/sys/kernel/$1"
}
# Waits until the command succeeds.
await() {
    tries=600
    until "$@" >/dev/null 2>&1; do
        [ $((tries -= 1)) -gt 0 ] || { echo "gave up waiting for: $*" >&2; exit 1; }
        sleep 0.05
    done
}
# Whether all of a process's threads have this state. On a busy machine, some get there much later.
threads_are() { ! grep "^State:.[^$2]" /proc/$1/task/*/status; }
# Starts a recorder as a job, and waits until it samples. Its file exists before that.
start_recorder() { start "$@" 2>messages; await grep writing messages; }
# Runs a command, and keeps NAME.out, NAME.err and NAME.status.
keep() {
    kept=$1 code=0
    shift
    "$@" >"$kept.out" 2>"$kept.err" || code=$?
    echo $code >"$kept.status"
}
"""


def shell(board, script, *files, agent=LAUNCHER, timeout=120, check=True, **variables):
    """Runs the script in a new folder that has copies of `files` and of ./crossprof-agent. The
    other files that it leaves there are copied to the current folder."""
    names = {"scratch": board.scratch, "files": " ".join(map(str, (agent, *files))), **variables}
    head = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in names.items())
    return board.run("sh", "-c", head + PROLOGUE + script, timeout=timeout, check=check)
