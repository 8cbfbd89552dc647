package core

// UseTransports does for the job what GOMPI_TRANSPORT does for others. It precedes the first Open.
func (j *InProcessJob) UseTransports(names ...string) { j.settings.Transports = names }
