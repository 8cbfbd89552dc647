package settings

import (
	"slices"
	"strings"
)

// defaultTransports are in every program.
const defaultTransports = "shm,tcp"

// knownTransports are the names that GOMPI_TRANSPORT may hold.
var knownTransports = strings.Split(defaultTransports+",ofi", ",")

// AllowTransport lets GOMPI_TRANSPORT name a transport that this program has registered.
// It is not used unless named. It is called only while packages are initialised.
func AllowTransport(name string) { knownTransports = append(knownTransports, name) }

// parseTransports returns the names in alphabetical order. A list with ^ is taken out of the default.
func parseTransports(text string) ([]string, bool) {
	items, exclude, ok := parseList(strings.ToLower(text))
	for _, item := range items {
		ok = ok && slices.Contains(knownTransports, item)
	}
	names := items
	if exclude {
		names = slices.DeleteFunc(strings.Split(defaultTransports, ","), func(name string) bool { return slices.Contains(items, name) })
	}
	slices.Sort(names)
	return slices.Compact(names), ok && len(names) > 0
}
