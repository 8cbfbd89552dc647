package wire

import (
	"syscall"

	"github.com/gompi-hpc/gompi/launch/internal/place"
)

// Hosts converts hosts for a message.
func Hosts(hosts []place.Host) []*Host {
	var out []*Host
	for _, h := range hosts {
		out = append(out, &Host{Name: h.Name, Slots: int32(h.Slots), MaxSlots: int32(h.MaxSlots), Counted: h.Counted})
	}
	return out
}

// PlaceHosts is the inverse of Hosts.
func PlaceHosts(hosts []*Host) []place.Host {
	var out []place.Host
	for _, h := range hosts {
		out = append(out, place.Host{Name: h.Name, Slots: int(h.Slots), MaxSlots: int(h.MaxSlots), Counted: h.Counted})
	}
	return out
}

// NoJob is the job of a Signal by which a daemon says that it got SIGTERM itself.
const NoJob = 0

// NewSignal returns a message that sends sig to every rank of job.
func NewSignal(job uint64, sig syscall.Signal) *Message {
	return &Message{Job: job, Body: &Message_Signal{&Signal{Number: int32(sig)}}}
}

// NewNotice returns a message that shows text, as it is, to the user of job.
func NewNotice(job uint64, text string) *Message {
	return &Message{Job: job, Body: &Message_Notice{&Notice{Text: []byte(text)}}}
}

// NewFailure returns a message that ends job with an exit code.
func NewFailure(job uint64, code int, reason string) *Message {
	return &Message{Job: job, Body: &Message_Failure{&Failure{Code: int32(code), Reason: []byte(reason)}}}
}

// Request returns what decides the job's placement.
func (s *Submit) Request() place.Request {
	req := place.Request{Policy: s.PlacePolicy()}
	for _, p := range s.Programs {
		req.Programs = append(req.Programs, place.Program{Count: int(p.Count), Hosts: PlaceHosts(p.Hosts)})
	}
	return req
}
