package socket

import (
	"os"
	"slices"
	"strings"
)

// LocalListeners lists the abstract names in this network namespace that start with prefix, whoever has bound them.
func LocalListeners(prefix string) (names []string, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(table)) {
		_, rest, found := strings.Cut(strings.TrimSpace(line), " @"+prefix)
		if found && !slices.Contains(names, prefix+rest) { // each accepted connection repeats its listener's name
			names = append(names, prefix+rest)
		}
	}
	return names, nil
}
