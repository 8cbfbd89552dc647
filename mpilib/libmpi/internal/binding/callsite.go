//go:build cgo

package binding

import (
	"os"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/diag/unwind"
)

// A callSite is a function's place in the table and its return address, in one word that another thread can read.
type callSite uint64

func (s callSite) function() *function { return &functions[s>>addressBits] }

func (s callSite) name() string { return s.function().name }

// source returns the call's FILE:LINE, or nothing if its code has no debugging information.
func (s callSite) source() string {
	files := unwind.NewFiles()
	defer files.Close()
	process, err := files.Process(os.Getpid())
	if err != nil {
		return ""
	}
	file, line := process.Source(unwind.Frame{PC: uint64(s & (1<<addressBits - 1)), Return: true})
	if file == "" {
		return ""
	}
	return stall.SourceLine(file, line)
}

// currentCalls returns the site of each call in progress.
func currentCalls() []callSite {
	var sites []callSite
	for t := range eachThread {
		if site := t.currentCall(); site != 0 {
			sites = append(sites, site)
		}
	}
	return sites
}

// program implements core.Program.
type program struct{}

// Caller gives the callSite of this thread's call as its source. Finding the line is slow, and left to Annotate.
func (program) Caller() (op, source string) {
	t := thisThread()
	if t == nil {
		return "", ""
	}
	site := t.currentCall()
	return site.name(), strconv.FormatUint(uint64(site), 10)
}

// Annotate gives each thread's wait the line of its call, and its name too, since core calls a collective by its own.
// A wait of the library's own, as in a nonblocking collective, gets the line of the call in progress if there is only one.
func (program) Annotate(waits []stall.Wait) {
	lines := map[callSite]string{0: ""}
	var only callSite
	if sites := currentCalls(); len(sites) == 1 {
		only = sites[0]
	}
	for i := range waits {
		wait, site := &waits[i], only
		if own, err := strconv.ParseUint(wait.Source, 10, 64); err == nil {
			site = callSite(own)
			if !strings.HasPrefix(wait.Call, "MPI_") {
				wait.Call = site.name()
			}
		}
		if _, found := lines[site]; !found {
			lines[site] = site.source()
		}
		wait.Source = lines[site]
	}
}
