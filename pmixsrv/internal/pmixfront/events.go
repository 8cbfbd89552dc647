package pmixfront

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
)

const maxNoteLines = 50

// Push implements server.Client.
func (c *client) Push(ev pmix.Event) {
	if c.wants(ev) {
		c.out.Put(pmix.Frame{Tag: pmix.TagEvent, Payload: c.encoder().Event(ev).Payload()}.Append(nil))
	}
}

func (c *client) wants(ev pmix.Event) bool {
	private := ev.Code <= pmix.EventRanksFailed && ev.Code >= pmix.EventJobEnding
	return c.wantedEvents[ev.Code] || c.wantsAll && !private && !ev.Infos.Flag(keyEventNonDefault)
}

func (r *request) registerEvents() {
	codes, infos := r.Statuses(), r.Infos()
	if !r.checkAndLog("for %d codes", len(codes)) {
		return
	}
	missed := slices.DeleteFunc(r.rank.PastEvents(), r.wants)
	if r.wantedEvents == nil {
		r.wantedEvents = map[pmix.Status]bool{}
	}
	for _, code := range codes {
		r.wantedEvents[code] = true
	}
	r.wantsAll = r.wantsAll || len(codes) == 0
	r.finish(nil)
	if a, announced := infos.Announcement(); announced {
		r.rank.Announce(a)
	}
	for _, ev := range missed {
		r.Push(ev)
	}
}

// deregisterEvents sends no reply: one would make libpmix print a warning.
func (r *request) deregisterEvents() {
	const allCodes = -1 << 31
	for r.More() {
		if code := r.Status(); code == allCodes {
			r.wantsAll = false
		} else {
			delete(r.wantedEvents, code)
		}
	}
	r.rank.Logf(steplog.Debug3, "%v", r.command)
}

func (r *request) notify() {
	code := r.Status()
	reach := r.Range()
	infos := r.Infos()
	if r.checkAndLog("of event %d in range %d", int(code), reach) {
		r.rank.Notify(code, reach, infos)
		r.finish(nil)
	}
}

// logToUser serves PMIx_Log, through which Open MPI 5 prints its error messages.
func (r *request) logToUser() {
	r.Item(pmix.TypeTime)
	infos := r.Infos()
	if !r.checkAndLog("with %s", keysOf(infos)) {
		return
	}
	text := strings.TrimSpace(infos.Text(keyLogStderr) + infos.Text(keyLogStdout))
	if text == "" {
		r.unsupported("logging to " + keysOf(infos))
		return
	}
	lines := strings.SplitN(text, "\n", maxNoteLines)
	for i, line := range lines {
		lines[i] = "  " + steplog.Printable(line)
	}
	note := fmt.Sprintf("%v on %s logs:\n%s", r.rank, r.server.Config.NodeName, strings.Join(lines, "\n"))
	r.rank.TellUser(note, func() { r.finish(nil) })
}
