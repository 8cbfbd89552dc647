// Package envlist reads an environment given as a list of NAME=VALUE.
package envlist

import (
	"slices"
	"strings"
)

// Lookup is os.LookupEnv for a list. The last entry counts, as it does for a program started with os/exec.
func Lookup(environ []string, name string) (value string, set bool) {
	for _, entry := range slices.Backward(environ) {
		if rest, named := strings.CutPrefix(entry, name); named && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// Get is os.Getenv for a list.
func Get(environ []string, name string) string {
	value, _ := Lookup(environ, name)
	return value
}
