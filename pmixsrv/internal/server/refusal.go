package server

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Other libraries get only a status when they are refused, and guess at the cause. So the reason goes to
// the log and, through the head, to the user. The head merges equal texts, so these name no rank or node.

// Refused tells of a client that is no rank.
func (s *Server) Refused(text string) {
	s.Log.Printf(steplog.Trouble, "%s", text)
	s.tellRefusal(text, nil)
}

// Refused tells of something that the rank may not do. The text completes "ranks 0-3 on n1 ...".
func (r *Rank) Refused(text string) {
	if text != r.lastRefusal {
		r.lastRefusal = text
		r.Logf(steplog.Trouble, "%s", text)
		r.server.tellRefusal(text, r.wireID())
	}
}

// RefusedRequest is Refused for an action that has failed. An error without a reason, such as that
// a name is not published, is an ordinary answer.
func (r *Rank) RefusedRequest(action string, err error) {
	if reason := ReasonOf(err); reason != "" && !errors.Is(err, ErrJobEnding) {
		r.Refused("cannot " + action + ": " + reason)
	}
}

// ReasonOf returns the words of a refusal, or nothing for any other error.
func ReasonOf(err error) string {
	if refusal, ok := errors.AsType[*pmix.Refusal](err); ok {
		return refusal.Reason
	}
	return ""
}

func (s *Server) tellRefusal(text string, refused *wire.Proc) {
	if !s.failed {
		s.hasRefused = true
		note := &wire.Note{Text: steplog.Printable(text), Refusal: true, Refused: refused}
		s.head.tell(&wire.Message{Body: &wire.Message_Note{Note: note}})
	}
}

// explainFailedInit is for a rank that has exited before init. An MPICH whose PMI socket has been closed never
// reaches the server, so the only sign of it is its exit status, or that of the Python exception which follows.
func (r *Rank) explainFailedInit() {
	const mpiErrOther, pythonException = 15, 1
	s := r.server
	switch status := r.status.ExitStatus(); {
	case !r.statusKnown || s.settings.PMIPort:
	case status == mpiErrOther:
		r.Refused(closedSocketText)
	case status == pythonException && !s.active && isPython(s.Config.Command):
		r.Refused(pythonFailedText)
	}
}

func isPython(command string) bool {
	return strings.HasPrefix(filepath.Base(command), "python") || filepath.Ext(command) == ".py"
}
