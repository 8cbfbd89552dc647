package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/rankenv"
)

const (
	// DefaultFile is the site's settings file. It need not exist. It is the same under
	// any prefix, because users' programs read it too and know of no prefix.
	DefaultFile = "/etc/gompi/gompi.conf"
	// FileVariable names a file to read in its place.
	FileVariable = "GOMPI_CONF"

	prefix = "GOMPI_"
	// Variables that gompi's own processes pass to each other are not settings.
	internalPrefix = "GOMPI_INTERNAL_"
)

// Defaults returns the settings of an empty environment with no file.
func Defaults() Settings {
	s := Settings{Values: make([]Value, len(Table))}
	for i, setting := range Table {
		s.Values[i] = Value{setting.Name, setting.Default, "default"}
		if setting.Default != "" {
			setting.set(&s, setting.Default)
		}
	}
	return s
}

// Load reads the settings file, then environ, which is in the form of os.Environ.
// It reports the first bad value, but the result is still usable: it holds every good one.
func Load(environ []string) (Settings, error) {
	file, named := DefaultFile, false
	var variables []Value
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		switch {
		case name == FileVariable && text != "":
			file, named = text, true
		case name != FileVariable && strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, internalPrefix) && !rankenv.IsOwn(name):
			variables = append(variables, Value{name, strings.TrimSpace(text), "environment"})
		}
	}
	values, firstErr := readFile(file)
	if !named && errors.Is(firstErr, fs.ErrNotExist) {
		firstErr = nil
	}
	s := Defaults()
	for _, value := range append(values, variables...) {
		if err := s.apply(value); firstErr == nil {
			firstErr = err
		}
	}
	return s, firstErr
}

func (s *Settings) apply(v Value) error {
	name := strings.ToUpper(strings.ReplaceAll(v.Name, "-", "_"))
	name = prefix + strings.TrimPrefix(name, prefix)
	i := slices.IndexFunc(Table, func(setting Setting) bool { return setting.Name == name })
	switch {
	case i < 0:
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s: ignoring the unknown setting %.64q; the nearest name is %s",
			v.Source, v.Name, nearestName(name)))
	case v.Text == "": // as if unset
	case Table[i].set(s, v.Text):
		s.Values[i] = Value{name, v.Text, v.Source}
	default:
		return fmt.Errorf("%s: %s cannot be %.200q; allowed: %s", v.Source, name, v.Text, Table[i].Allowed)
	}
	return nil
}

func nearestName(name string) string {
	name = name[:min(len(name), 64)]
	best, bestDistance := FileVariable, editDistance(name, FileVariable)
	for _, setting := range Table {
		if d := editDistance(name, setting.Name); d < bestDistance {
			best, bestDistance = setting.Name, d
		}
	}
	return best
}

// editDistance counts insertions and deletions only, so that a shortened name is nearest to its long form.
// It is written out because package mpi may import no library.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			d := min(row[j], row[j+1]) + 1
			if a[i] == b[j] {
				d = diagonal
			}
			diagonal, row[j+1] = row[j+1], d
		}
	}
	return row[len(b)]
}
