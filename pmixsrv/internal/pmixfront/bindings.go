package pmixfront

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
)

// Open MPI reads its neighbours' locality from the job info, before any fence, and its ranks must
// all read the same. A launcher or a wrapper may bind a rank at any time until its program starts.
// So a node's ranks get their job info together, from one reading of all their bindings. That
// delays no MPI_Init, which waits for every rank in any case.

// lateRank is how long after the last arrival the others are read as they stand: they may never call init.
const lateRank = time.Second

// bindings is the state of that for one job.
type bindings struct {
	waiting  map[int]*request
	arrivals int                 // ever, to tell a timer that is out of date
	keys     map[int][]pmix.KVal // of the last reading
	late     map[int]bool        // the ranks that have yet to get that reading
}

// awaitBindings answers a request for the job info once the node's bindings are known.
func (r *request) awaitBindings() {
	j := r.rank.Job()
	b := &r.front.stateOf(j).bindings
	if b.late[r.rank.Number] && len(b.waiting) == 0 {
		delete(b.late, r.rank.Number)
		r.sendJobInfo()
		return
	}
	if b.arrivals == 0 {
		for _, number := range j.Local {
			r.server.Rank(j, number).CloseWhenGone(onClose(func() { r.front.readIfAllCame(j, b) }))
		}
	}
	b.waiting[r.rank.Number] = r
	b.arrivals++
	r.front.readIfAllCame(j, b)
	arrivals := b.arrivals
	r.server.After(lateRank, func() {
		if b.arrivals == arrivals {
			r.front.readBindings(j, b)
		}
	})
}

type onClose func()

func (call onClose) Close() error {
	call()
	return nil
}

// readIfAllCame does not wait for ranks that have exited.
func (f *Frontend) readIfAllCame(j *jobmap.Job, b *bindings) {
	mayCome := func(number int) bool {
		select {
		case <-f.server.Rank(j, number).Exited():
			return false
		default:
			return b.waiting[number] == nil
		}
	}
	if !slices.ContainsFunc(j.Local, mayCome) {
		f.readBindings(j, b)
	}
}

func (f *Frontend) readBindings(j *jobmap.Job, b *bindings) {
	// The job info comes with directories, which nothing would remove once the server has closed.
	if len(b.waiting) == 0 || f.closed() {
		return
	}
	allowed := map[int]*unix.CPUSet{}
	b.late = map[int]bool{}
	for _, number := range j.Local {
		var pids []int // the first that still exists is read
		if r := b.waiting[number]; r == nil {
			b.late[number] = true
		} else if r.socket.PID != 0 {
			pids = []int{r.socket.PID}
		}
		if root := f.server.Rank(j, number).PID(); pids == nil && root != 0 {
			pids = []int{procwatch.LastDescendant(root), root} // a script's command may end at any time
		}
		var set unix.CPUSet
		if slices.ContainsFunc(pids, func(pid int) bool { return unix.SchedGetaffinity(pid, &set) == nil }) {
			allowed[number] = &set
		}
	}
	b.keys = localityKeys(f.machine(), j.Local, allowed)
	for _, r := range b.waiting {
		r.sendJobInfo()
	}
	clear(b.waiting)
}
