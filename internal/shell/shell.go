// Package shell writes words so that a POSIX shell reads them back unchanged.
package shell

import "strings"

// Join returns a command line whose words are exactly words.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
