package suite

func (s *session) heat() {}

func (s *session) scale() {}
