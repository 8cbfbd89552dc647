package console

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

const (
	// maxLine is how much of an unfinished line is held back.
	maxLine = 1 << 20
	// promptTime is how long the input rank's unfinished line is held back from a terminal.
	promptTime = 100 * time.Millisecond
)

// A source is one stream of one rank.
type source struct {
	rank, node, spawned int32
	stderr              bool
}

var launcherSource = source{rank: -1, stderr: true}

func (s source) tag() string {
	if s.spawned != 0 {
		return fmt.Sprintf("[spawned %d] ", s.rank)
	}
	return fmt.Sprintf("[%d] ", s.rank)
}

// A sink remembers whose line is unfinished on an output.
type sink struct {
	open  bool
	owner source
}

// A printer merges the ranks' streams without mixing their lines. It adds a
// newline only where one source would otherwise continue another's line, so the
// output of a single untagged rank is exact.
type printer struct {
	stdout, stderr io.Writer
	tag            bool
	interactive    bool // show the prompts of inputRank
	inputRank      int32
	shared         bool // stdout and stderr are one file
	onError        func(error)

	mu     sync.Mutex
	held   map[source][]byte
	sinks  [2]sink
	prompt *time.Timer
	err    error
}

func newPrinter(stdout, stderr io.Writer, tag bool) *printer {
	return &printer{stdout: stdout, stderr: stderr, tag: tag, held: map[source][]byte{}, onError: func(error) {}}
}

func (p *printer) print(out *wire.Output) {
	p.mu.Lock()
	defer p.mu.Unlock()
	from := source{out.Rank, out.Node, out.Spawned, out.Stderr}
	data := out.Data
	if held := p.held[from]; len(held) > 0 {
		data = append(held, data...)
	}
	whole := len(data) - len(out.Data) + bytes.LastIndexByte(out.Data, '\n') + 1
	if bytes.IndexByte(out.Data, '\n') < 0 {
		whole = 0
	}
	if len(out.Data) == 0 || len(data)-whole > maxLine {
		whole = len(data)
	}
	p.write(from, data[:whole])
	if whole == len(data) {
		delete(p.held, from)
		return
	}
	p.held[from] = data[whole:]
	if p.interactive && from.rank == p.inputRank && p.prompt == nil {
		p.prompt = time.AfterFunc(promptTime, p.showPrompt)
	}
}

func (p *printer) showPrompt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prompt = nil
	p.release(func(from source) bool { return from.rank == p.inputRank })
}

func (p *printer) release(which func(source) bool) {
	for from, data := range p.held {
		if which(from) {
			p.write(from, data)
			delete(p.held, from)
		}
	}
}

func (p *printer) notice(text []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.write(launcherSource, append(text, '\n'))
}

// close prints what is held back and returns the first error of a write.
func (p *printer) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.release(func(source) bool { return true })
	return p.err
}

func (p *printer) write(from source, data []byte) {
	if len(data) == 0 {
		return
	}
	w, sink := p.stdout, &p.sinks[0]
	if from.stderr {
		w = p.stderr
		if !p.shared {
			sink = &p.sinks[1]
		}
	}
	var text []byte
	if sink.open && sink.owner != from {
		text, sink.open = append(text, '\n'), false
	}
	switch {
	case p.tag && from != launcherSource:
		tag := from.tag()
		for line := range bytes.Lines(data) {
			if !sink.open {
				text = append(text, tag...)
			}
			text, sink.open = append(text, line...), false
		}
	case text != nil:
		text = append(text, data...)
	default:
		text = data
	}
	sink.open, sink.owner = data[len(data)-1] != '\n', from
	if _, err := w.Write(text); err != nil && p.err == nil {
		p.err = err
		p.onError(err)
	}
}
