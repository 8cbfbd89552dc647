// Package conversation is gompid's side of its exchange with mpi_gompi.so, which
// docs/internals/slurm-protocol.md specifies: parameters to start with, then messages on a channel.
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

// MaxParams is the size in bytes past which the parameters are refused. Ten million ranks fit.
const MaxParams = 128 << 20

// Params holds the values of each key, in order. Unknown keys are ignored, so that
// a plugin can add some without a new version.
type Params struct {
	values map[string][]string
	err    error
}

// ReadParams reads NUL-terminated "key=value" strings, of which the last is "end=".
func ReadParams(r io.Reader) (*Params, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxParams))
	if err != nil {
		return nil, err
	}
	text, whole := strings.CutSuffix("\x00"+string(data), "\x00end=\x00")
	if !whole {
		return nil, errors.New("the plugin's parameters are cut short or too long")
	}
	p := &Params{values: map[string][]string{}}
	for _, entry := range strings.Split(text, "\x00")[1:] {
		key, value, ok := strings.Cut(entry, "=")
		if !ok {
			return nil, fmt.Errorf("the plugin's parameters have the entry %.40q with no value", entry)
		}
		p.values[key] = append(p.values[key], value)
	}
	return p, nil
}

// All returns every value of key.
func (p *Params) All(key string) []string { return p.values[key] }

// Text returns the value of a key that must appear once.
func (p *Params) Text(key string) string {
	if n := len(p.values[key]); n != 1 {
		p.err = errors.Join(p.err, fmt.Errorf("the plugin's parameters have %q %d times", key, n))
		return ""
	}
	return p.values[key][0]
}

// Number is Text for a number.
func (p *Params) Number(key string) int { return p.parse(key, p.Text(key)) }

// Lists returns every value of key as a comma-separated list of numbers.
func (p *Params) Lists(key string) [][]int {
	lists := make([][]int, len(p.values[key]))
	for i, value := range p.values[key] {
		for item := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
			lists[i] = append(lists[i], p.parse(key, item))
		}
	}
	return lists
}

func (p *Params) parse(key, text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("the plugin's parameters have the bad number %.20q for %q", text, key)
	}
	return int(n)
}

// Err returns what was wrong with the values asked for so far.
func (p *Params) Err() error { return p.err }
