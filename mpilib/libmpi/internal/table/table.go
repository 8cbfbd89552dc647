// Package table reads the description of MPI's C interface: the folder functions and
// constants.txt, each of which opens with its format.
//
// The generator makes the headers, the fronts and the Fortran bindings from it, and
// tests compare it with other MPIs' headers. It says nothing of
// what a function does, and nothing that ships imports it.
package table

import (
	"embed"
	"fmt"
	"io/fs"
	"iter"
	"strings"
)

var (
	//go:embed functions/*.txt
	functionFiles embed.FS
	//go:embed constants.txt
	constantsText string
)

// A Table describes the interface.
type Table struct {
	ABIs      []string
	Constants []Constant
	Functions []Function // each large-count form follows its function
}

// A Constant is one of MPI's named values.
type Constant struct {
	Name        string            // with MPI_
	Type        string            // in C
	Values      map[string]string // by ABI, for those that have it
	FortranOnly map[string]string // by ABI, for those whose mpi.h lacks it
}

// Symbol returns, for a handle that is an address in the ABI, the symbol at that address and the handle's number in Fortran.
func (c Constant) Symbol(abi string) (symbol, number string, ok bool) {
	return strings.Cut(c.Values[abi], ":")
}

// Read returns the table.
func Read() (*Table, error) {
	t := new(Table)
	if err := t.parseConstants(constantsText); err != nil {
		return nil, fmt.Errorf("constants.txt: %w", err)
	}
	names, _ := fs.Glob(functionFiles, "functions/*.txt") // the pattern is valid
	for _, name := range names {
		text, _ := functionFiles.ReadFile(name) // which is embedded
		if err := t.parseFunctions(string(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return t, nil
}

// rows yields each line that is not blank, a comment or a heading, after the heading above it.
func rows(text string) iter.Seq2[string, string] {
	return func(yield func(heading, line string) bool) {
		heading := ""
		for line := range strings.SplitSeq(text, "\n") {
			switch {
			case line == "" || line[0] == '#':
			case line[0] == '[':
				heading = strings.Trim(line, "[]")
			case !yield(heading, line):
				return
			}
		}
	}
}

func (t *Table) parseConstants(text string) error {
	for heading, line := range rows(text) {
		fields := strings.Fields(line)
		if heading == "" {
			t.ABIs = fields[1:]
			continue
		}
		if len(fields) != 1+len(t.ABIs) {
			return fmt.Errorf("%q needs a value for each of %v", line, t.ABIs)
		}
		c := Constant{Name: "MPI_" + fields[0], Type: heading, Values: map[string]string{}, FortranOnly: map[string]string{}}
		for i, value := range fields[1:] {
			if value[0] == '(' {
				c.FortranOnly[t.ABIs[i]] = strings.Trim(value, "()")
			} else if value != "-" {
				c.Values[t.ABIs[i]] = value
			}
		}
		t.Constants = append(t.Constants, c)
	}
	return nil
}
