#!/bin/bash
# janitor.sh DIR: once its input ends, removes DIR and the cgroups of the clusters in it.
shopt -s nullglob
read -r _

remove() {
	local link
	for link in "$1"/cgroups/*/* "$1"/cluster-*/cgroups/*/*; do
		[ -d "$link" ] || continue
		find "$link/" -name freezer.state -exec sh -c 'echo THAWED >"$1"' sh {} ';'
		find "$(readlink "$link")" -depth -type d -delete || busy=1
	done
	[ -z "$busy" ] && rm -rf "$1"
}

# The hosts' processes may still be dying.
for _ in {1..300}; do
	busy=
	remove "$1" 2>/dev/null && exit
	sleep 0.1
done
busy=
remove "$1"
