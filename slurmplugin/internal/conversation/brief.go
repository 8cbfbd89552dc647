// Package conversation is gompid's side of its exchange with mpi_gompi.so, which
// docs/slurm-protocol.md specifies: a brief to start with, then messages on a channel.
package conversation

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Version is the only version of the conversation so far.
const Version = "1"

// MaxBrief is the size in bytes past which a brief is refused. Ten million ranks fit.
const MaxBrief = 128 << 20

// Brief holds the values of each key, in order. Unknown keys are ignored, so that
// a plugin can add some without a new version.
type Brief struct {
	values map[string][]string
	err    error
}

// ReadBrief reads NUL-terminated "key=value" strings, of which the last is "end=".
func ReadBrief(r io.Reader) (*Brief, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBrief))
	if err != nil {
		return nil, err
	}
	text, whole := strings.CutSuffix("\x00"+string(data), "\x00end=\x00")
	if !whole {
		return nil, errors.New("the plugin's brief is cut short or too long")
	}
	b := &Brief{values: map[string][]string{}}
	for _, entry := range strings.Split(text, "\x00")[1:] {
		key, value, ok := strings.Cut(entry, "=")
		if !ok {
			return nil, fmt.Errorf("the plugin's brief has the entry %.40q with no value", entry)
		}
		b.values[key] = append(b.values[key], value)
	}
	return b, nil
}

// All returns every value of key.
func (b *Brief) All(key string) []string { return b.values[key] }

// Text returns the value of a key that must appear once.
func (b *Brief) Text(key string) string {
	if n := len(b.values[key]); n != 1 {
		b.err = errors.Join(b.err, fmt.Errorf("the plugin's brief has %q %d times", key, n))
		return ""
	}
	return b.values[key][0]
}

// Number is Text for a number.
func (b *Brief) Number(key string) int { return b.parse(key, b.Text(key)) }

// Lists returns every value of key as a comma-separated list of numbers.
func (b *Brief) Lists(key string) [][]int {
	lists := make([][]int, len(b.values[key]))
	for i, value := range b.values[key] {
		for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
			lists[i] = append(lists[i], b.parse(key, item))
		}
	}
	return lists
}

func (b *Brief) parse(key, text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil && b.err == nil {
		b.err = fmt.Errorf("the plugin's brief has the bad number %.20q for %q", text, key)
	}
	return int(n)
}

// Err returns what was wrong with the values asked for so far.
func (b *Brief) Err() error { return b.err }
