package ess

import (
	"context"

	"github.com/gompi-hpc/gompi/internal/job/procid"
)

// GompiServer is the [Manager] of a job that gompi's own server runs. Its further
// methods are those of a [Handle], which has an answer under any launcher.
type GompiServer interface {
	Manager
	AppAndUniverse() (app, universe int)
	IsEnding() bool
	SayClosed(ctx context.Context)
	HasClosed(ctx context.Context, p procid.ID) bool
}

// Unknown is a number that the launcher does not give.
const Unknown = -1

// HasHead reports whether gompi's own server runs the job, so that SendToHead works.
func (h *Handle) HasHead() bool {
	_, ours := h.Manager.(GompiServer)
	return ours
}

// AppAndUniverse returns which of the job's programs this rank runs, and how many ranks the
// step has slots for. Only gompi's server is trusted to know them.
func (h *Handle) AppAndUniverse() (app, universe int) {
	if server, ours := h.Manager.(GompiServer); ours {
		return server.AppAndUniverse()
	}
	return Unknown, Unknown
}

// IsEnding reports whether gompi's server has said that the job is being ended, as after SIGTERM.
func (h *Handle) IsEnding() bool {
	server, ours := h.Manager.(GompiServer)
	return ours && server.IsEnding()
}

// SayClosed leaves word with gompi's server that this rank has closed its session.
func (h *Handle) SayClosed(ctx context.Context) {
	if server, ours := h.Manager.(GompiServer); ours {
		server.SayClosed(ctx)
	}
}

// HasClosed reports whether a process of this step has called SayClosed. It waits only for the servers.
func (h *Handle) HasClosed(ctx context.Context, p procid.ID) bool {
	server, ours := h.Manager.(GompiServer)
	return ours && server.HasClosed(ctx, p)
}
