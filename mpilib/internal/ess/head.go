package ess

// HasHead reports whether gompi's own server runs the job, so that SendToHead works.
func (h *Handle) HasHead() bool {
	_, ours := h.Manager.(*gompiManager)
	return ours
}
