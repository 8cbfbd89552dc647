package coll

// Forget drops what the collective has made for each rank and would keep for the next one.
// It is for calls such as Split, which are too rare to be worth that memory.
func (r *Runner) Forget() {
	r.scratch = nil
	if h, isHierarchy := r.top.(*hierarchy); isHierarchy {
		h.places, h.order = nil, nil
	}
}
