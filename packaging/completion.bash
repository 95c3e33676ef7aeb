# bash completion for crossprof's tools.
# Flags and commands come from --help, and the rest are files.

_crossprof() {
	local word=${COMP_WORDS[COMP_CWORD]} choices=

	if [[ $word == -* ]]; then
		choices=$("$1" --help 2>/dev/null | grep -oE '^  (-., |    )?--[a-z_-]+' | sed 's/.* //')
	elif [[ $1 == *crossprof-sysroot && $COMP_CWORD == 1 ]]; then
		choices=$("$1" --help 2>/dev/null | grep -oE '^  [a-z][a-z-]*')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _crossprof crossprof crossprof-addr2line crossprof-agent crossprof-record \
	crossprof-sysroot
