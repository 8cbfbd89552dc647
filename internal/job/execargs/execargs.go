// Package execargs handles a program's arguments and environment on their way from the user to exec. They
// need not be UTF-8, and no shell may change them. The package starts nothing.
package execargs

import (
	"slices"
	"strings"
)

// LookupEnv is os.LookupEnv for a list of NAME=VALUE. The last entry counts, as it does for a program started with os/exec.
func LookupEnv(environ []string, name string) (value string, set bool) {
	for _, entry := range slices.Backward(environ) {
		if rest, named := strings.CutPrefix(entry, name); named && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// Getenv is os.Getenv for a list.
func Getenv(environ []string, name string) string {
	value, _ := LookupEnv(environ, name)
	return value
}

// ShellJoin returns a command line that a POSIX shell reads as exactly words.
func ShellJoin(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// Bytes converts texts for protobuf or JSON, whose strings must be UTF-8.
func Bytes(texts []string) [][]byte { return convert[[]byte](texts) }

// Strings is the inverse of Bytes.
func Strings(texts [][]byte) []string { return convert[string](texts) }

func convert[To, From string | []byte](texts []From) []To {
	out := make([]To, len(texts))
	for i, text := range texts {
		out[i] = To(text)
	}
	return out
}
