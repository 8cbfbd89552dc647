// Command generate writes all that is made from the table, into the directory that it is given:
//
//	ABI/mpi.h       the header of each ABI
//	ABI/front.c     each ABI's C and Fortran entry points, and its constants
//	mpif.h, *.f90   Fortran's header and modules, for the standard ABI
//	overlay.json    for go build, which adds the list of functions to package binding
//
// It runs in the checkout's root, and leaves a file alone if its text is the same, so that make does no more than it must.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gompi-hpc/gompi/mpilib/libmpi/internal/table"
)

const (
	// standardABI is the ABI that the compiler wrappers target.
	standardABI = "standard"
	notice      = "Made from gompi's table of MPI's interface. Do not edit."
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: generate DIRECTORY")
		os.Exit(2)
	}
	if err := generate(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func generate(dir string) error {
	t, err := table.Read()
	if err != nil {
		return err
	}
	// The name does not end in .go, or ./... would take the directory for a package.
	const dispatchFile = "functions.go.overlay"
	overlay, err := json.Marshal(map[string]map[string]string{
		"Replace": {"mpilib/libmpi/internal/binding/generated.go": filepath.Join(dir, dispatchFile)},
	})
	if err != nil {
		return err
	}
	files := map[string]*source{
		dispatchFile: dispatch(t), "overlay.json": {*bytes.NewBuffer(overlay)},
		"mpif.h": fortranHeader(t), "mpi.f90": fortranModule(t),
		"mpi_f08.f90": f08Module(t), "mpi_f08_types.F90": f08TypesModule(t),
	}
	for _, abi := range t.ABIs {
		files[abi+"/front.c"] = front(t, abi)
		files[abi+"/mpi.h"], err = header(t, abi)
		if err != nil {
			return err
		}
	}
	for name, s := range files {
		if err := writeIfChanged(filepath.Join(dir, name), s.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func writeIfChanged(path string, text []byte) error {
	old, err := os.ReadFile(path)
	if err == nil && bytes.Equal(old, text) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

// A source is the text of a file.
type source struct{ bytes.Buffer }

func (s *source) line(format string, args ...any) { fmt.Fprintf(s, format+"\n", args...) }
