# Bash completion for rdmapkt. It reads commands, options and flows from the program itself.
# shellcheck shell=bash

# The word that stands for an option's value in --help, such as FILE or raw|write|send|read.
_rdmapkt_argument() {
	local line pattern='^  (-[[:alnum:]],|   ) (--[[:alnum:]_-]+) ([^ ]+)'

	while IFS= read -r line; do
		if [[ $line =~ $pattern && ($2, == "${BASH_REMATCH[1]}" || $2 == "${BASH_REMATCH[2]}") ]]; then
			echo "${BASH_REMATCH[3]}"
			return
		fi
	done <<<"$1"
}

_rdmapkt_words() {
	local program=${1/#\~\//$HOME/} word=$2 before=$3 command=${COMP_WORDS[1]} help argument

	if ((COMP_CWORD == 1)); then
		"$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
		return
	fi
	help=$("$program" "$command" --help)
	argument=$(_rdmapkt_argument "$help" "$before")
	if [[ $argument == DEV* ]]; then
		ls /sys/class/net
		ls /sys/class/infiniband
	elif [[ $argument == *\|* ]]; then
		sed 's/\[[^]]*\]//g; s/[A-Z]//g; s/|/ /g' <<<"$argument"
	elif [[ -z $argument && $word == -* ]]; then
		sed -nE 's/^  (-[[:alnum:]],|   ) (--[[:alnum:]_-]+).*/\2/p' <<<"$help"
	elif [[ -z $argument && $command == run ]]; then
		"$program" run --list | sed '1d; s/ .*//'
		compgen -f -X '!*.y*ml' -- "$word"
	fi
}

_rdmapkt() {
	local word

	COMPREPLY=()
	for word in $(_rdmapkt_words "$@" 2>/dev/null); do
		[[ $word == "$2"* ]] && COMPREPLY+=("$word")
	done
	return 0
}

# With nothing to offer, bash completes file names.
complete -o default -F _rdmapkt rdmapkt
