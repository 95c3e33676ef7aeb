# shellcheck shell=dash disable=SC2154,SC2059
# The board's side of crossprof-record: functions for any POSIX shell, which the host then calls,
# one line at a time. The host has set $mark, which starts each event, and $patience, in seconds.
#
# A recording's directory holds the agent, files/ for what it writes, and the file
# `recording`. The agents record only while that exists.
# `checked` has the pid of a program with a leak check or a guard.

nl='
'
dir=
exec 3>&1
trap tidy EXIT
trap exit HUP PIPE TERM

# One write, so that it can fall anywhere in other output.
tell() {
	echo "$mark $*" >&3
}

list_absent_commands() {
	for applet in cat chmod kill mkdir printf rm sleep wc; do
		type "$applet" >/dev/null 2>&1 || echo "$applet"
	done
}

# Prints at least the first page of a program, which may be named as in PATH.
show_program() (
	case $1 in
	*/*) ;;
	*)
		IFS=:
		set -f
		for place in $PATH; do
			[ -f "${place:-.}/$1" ] && set -- "${place:-.}/$1" && break
		done
		;;
	esac
	exec 2>/dev/null
	[ -f "$1" ] && exec <"$1" && { dd bs=4096 count=1 || head -c 4096 || cat; }
)

has_size() {
	[ "$(($(wc -c <"$1")))" = "$2" ]
}

# Makes the directory $2 in $1, with room for $3 bytes, and prints its path. The status is 1 if $1
# is not writable, 2 if it is full, and 3 if it allows no execution.
settle_in() {
	case $1 in
	/*) place=${1%/}/$2 ;;
	*) place=${PWD%/}/$1/$2 ;;
	esac
	mkdir -m 711 "$place" || return 1
	dir=$place agent=$place/crossprof-agent problem=2
	# A program may change its user before its children create their files.
	mkdir -m 1733 "$dir/files" && printf "exit\\n%$(($3 - 5))s" '' >"$agent" &&
		has_size "$agent" "$3" && problem=3 && chmod 700 "$agent" && "$agent" &&
		printf %s "$dir" && return
	tidy
	dir=
	return $problem
} 2>/dev/null

# Takes up the directory of an earlier recording.
adopt() {
	[ -d "$1/files" ] && dir=$1 agent=$1/crossprof-agent
}

# Adds to the agent. $1 is in printf's notation, so the board needs no tool that counts bytes.
append() {
	printf "$1" >>"$agent"
	tell alive
}

# Prints SIZE NAME/ for each file. One that an agent is still writing is named .crossprof-*.
list_files() {
	for file in "$dir"/files/* "$dir"/files/.*; do
		[ ! -f "$file" ] || [ -L "$file" ] || printf '%d %s/' "$(($(wc -c <"$file")))" "${file##*/}"
	done 2>/dev/null
	[ -d "$dir/files" ]
}

# Whether $1 holds nothing but files that an agent has left unfinished.
is_spent() {
	for file in "$1"/* "$1"/.*; do
		case ${file##*/} in
		. | .. | .crossprof-*) ;;
		*) [ ! -e "$file" ] || return ;;
		esac
	done
}

# Removes all but profiles. The status is 1 if some are left, and 2 if a check may yet write one.
tidy() {
	[ -n "$dir" ] || return 0
	rm -f "$agent" "$dir/recording"
	read -r checked <"$dir/checked" && is_running "$checked" && return 2
	rm -f "$dir/checked"
	is_spent "$dir/files" || return 1
	rm -rf "$dir/files" "$dir/relay"
	! is_spent "$dir" || rm -rf "$dir"
} 2>/dev/null

stop() {
	end_watch
	[ -z "$dir" ] || rm -f "$dir/recording"
}

# The host is gone. A relay that is stuck on a dead link would make the program wait.
abandon() {
	stop
	read -r relay <"$dir/relay" && kill "$relay"
	rm -f "$agent"
} 2>/dev/null

watch() {
	exec >/dev/null 2>&1 4>&-
	watchdog=
	sleep "$patience" 3>&- &
	trap 'kill $!; exit' TERM
	wait
	abandon
	tell abandoned
}

# A watchdog that has ended the recording is gone, and its pid may be another process's by now.
end_watch() {
	[ -z "$watchdog" ] || [ ! -e "$dir/recording" ] || kill "$watchdog"
	watchdog=
}

# The host is still there.
beat() {
	end_watch
	if [ -e "$dir/recording" ]; then
		watch &
		watchdog=$!
	fi
	tell alive
}

# Writes to the program's standard input. It may never read, so this must not wait.
feed() {
	{
		printf "$1" 2>/dev/null >&4
		tell fed $?
	} &
}

end_input() {
	exec 4>&-
}

is_running() {
	read -r stat <"/proc/$1/stat" || return
	case ${stat##*") "} in Z*) return 1 ;; esac
} 2>/dev/null

# Sends SIGINT where a terminal would: to process $1, and to its descendants in its process group.
# The agent is left out, since it would pass the signal on.
interrupt() (
	exec 2>/dev/null
	read -r stat <"/proc/$1/stat" || exit
	group=${stat##*") "? } group=${group#* } group=${group%% *}
	stats=$(cat /proc/[0-9]*/stat) family=" $1 " known='' IFS=$nl
	set -f
	until [ "$known" = "$family" ]; do
		known=$family
		for stat in $stats; do
			pid=${stat%% *} stat=${stat##*") "? }
			case $family:${stat#* } in
			*" $pid "*:*) ;;
			*" ${stat%% *} "*:"$group "*) family="$family$pid " ;;
			esac
		done
	done
	IFS=' '
	for pid in $family; do
		[ "/proc/$pid/exe" -ef "$agent" ] || kill -INT "$pid"
	done
)

# Goes on taking the host's requests, while the first shell waits for the program.
serve() {
	exec 4>&1 >&3
	trap '' PIPE
	watchdog=
	beat
	while IFS= read -r request; do
		eval "$request"
	done
	abandon
}

# The arguments are NAME=VALUE..., then --, and then the command.
launch() {
	exec 2>&1
	(
		read -r pid _ </proc/self/stat
		tell started "$pid"
		while [ "$1" != -- ]; do
			export "${1?}"
			shift
		done
		shift
		exec "$@" 3>&-
	)
	tell ended $?
}

# Passes the program's output on. Once the link is gone, it discards the rest, so that the program
# neither waits nor gets SIGPIPE.
relay() {
	exec 4<&0 >&2 2>/dev/null
	trap '' PIPE
	cat <&4 3>&- &
	echo $! >"$dir/relay"
	wait
	rm -f "$dir/relay"
	cat >/dev/null
	tell drained
}

# The program is part of a pipeline, since a shell makes a job in the background ignore SIGINT.
record() {
	true >"$dir/recording"
	serve | launch "$@" | relay
	exit
}
