package pmixsrv

// startDiagnosis runs before the head serves any node.
func (h *Head) startDiagnosis() {}

// startDiagnosis runs as the server starts.
func (s *Server) startDiagnosis() {}
