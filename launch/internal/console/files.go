package console

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// maxOpenFiles bounds the descriptors of one job, which may have more ranks than a process has descriptors.
const maxOpenFiles = 64

// rankFiles writes the ranks' streams to the files that the user has named. Ranks
// may share a file, so each has a printer, which keeps their lines apart.
type rankFiles struct {
	streams *wire.Streams
	tag     bool
	onError func(error)

	digits   int                 // of the job's size
	printers map[string]*printer // by path
	open     map[string]*os.File
	err      error
}

func newRankFiles(submit *wire.Submit, onError func(error)) *rankFiles {
	return &rankFiles{
		streams: submit.Streams, tag: submit.TagOutput, onError: onError,
		printers: map[string]*printer{}, open: map[string]*os.File{},
	}
}

// create empties the files of every rank, so that none keeps the text of an earlier job.
func (f *rankFiles) create(size int32) {
	f.digits = len(strconv.Itoa(int(size)))
	for _, stderr := range []bool{false, true} {
		for rank := int32(0); rank < size && f.pattern(stderr) != "" && f.err == nil; rank++ {
			f.printerOf(&wire.Output{Rank: rank, Stderr: stderr})
		}
	}
}

func (f *rankFiles) takes(out *wire.Output) bool { return f.pattern(out.Stderr) != "" }

func (f *rankFiles) print(out *wire.Output) { f.printerOf(out).print(out) }

func (f *rankFiles) pattern(stderr bool) string {
	if stderr {
		return string(f.streams.GetErrorFile())
	}
	return string(f.streams.GetOutputFile())
}

func (f *rankFiles) path(out *wire.Output) string {
	rank, padded := fmt.Sprint(out.Rank), fmt.Sprintf("%0*d", f.digits, out.Rank)
	if out.Spawned != 0 {
		rank = fmt.Sprintf("spawned-%d-%d", out.Node, out.Spawned)
		padded = rank
	}
	return strings.NewReplacer("%%", "%", "%r", rank, "%R", padded).Replace(f.pattern(out.Stderr))
}

func (f *rankFiles) printerOf(out *wire.Output) *printer {
	path := f.path(out)
	if f.printers[path] == nil {
		f.fail(os.MkdirAll(filepath.Dir(path), 0o777))
		_, err := f.file(path, os.O_TRUNC)
		f.fail(err)
		w := fileWriter{f, path}
		p := newPrinter(w, w, f.tag)
		p.shared, p.onError = true, f.fail
		f.printers[path] = p
	}
	return f.printers[path]
}

func (f *rankFiles) file(path string, flag int) (*os.File, error) {
	if f.open[path] != nil {
		return f.open[path], nil
	}
	if len(f.open) == maxOpenFiles {
		f.closeOpen()
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|flag, 0o666)
	if err == nil {
		f.open[path] = file
	}
	return file, err
}

func (f *rankFiles) closeOpen() {
	for _, file := range f.open {
		f.fail(file.Close())
	}
	clear(f.open)
}

// fail takes the first error that is not nil.
func (f *rankFiles) fail(err error) {
	if err != nil && f.err == nil {
		f.err = err
		f.onError(err)
	}
}

// close writes what is held back and returns the first error.
func (f *rankFiles) close() error {
	for _, p := range f.printers {
		f.fail(p.close())
	}
	f.closeOpen()
	return f.err
}

// A fileWriter appends to a file that need not stay open between writes.
type fileWriter struct {
	files *rankFiles
	path  string
}

func (w fileWriter) Write(data []byte) (int, error) {
	file, err := w.files.file(w.path, 0)
	if err != nil {
		return 0, err
	}
	return file.Write(data)
}
