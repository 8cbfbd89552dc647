package unwind

import (
	"errors"
	"time"
)

// openLimit is how long a file system may take to give a file's headers.
const openLimit = 2 * time.Second

var errNoAnswer = errors.New("the file system does not answer")

// openInTime gives up on a file whose server is dead, and from then on skips that server's other files.
func (f *Files) openInTime(m mapping, paths []string) (*image, error) {
	if f.silent[m.id.device] {
		return nil, errNoAnswer
	}
	type result struct {
		image *image
		err   error
	}
	opened, late := make(chan result), make(chan struct{})
	go func() {
		image, err := openMapped(m, paths)
		select {
		case opened <- result{image, err}:
		case <-late:
			if err == nil {
				image.closeFile()
			}
		}
	}()
	select {
	case r := <-opened:
		return r.image, r.err
	case <-time.After(openLimit):
		close(late)
		f.silent[m.id.device] = true
		return nil, errNoAnswer
	}
}

// Unanswered lists the mapped files whose file system has not answered in time.
func (p *Process) Unanswered() (paths []string) {
	for _, m := range p.mappings {
		if p.files.silent[m.id.device] {
			paths = append(paths, p.location.inside(m.path))
		}
	}
	return paths
}
