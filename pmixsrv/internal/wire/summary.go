package wire

import (
	"encoding/json"
	"time"
)

// The topics of the Service messages that keep a step's summary. docs/internals/server-protocol.md has their order.
const (
	SummaryBegin     = "summary.begin"     // from the first node: a summary is wanted, and it keeps that
	SummaryInit      = "summary.init"      // from each node: all its ranks have called init
	SummaryExchanged = "summary.exchanged" // from the first node: ranks of another MPI have ended their first fence
	SummaryEnd       = "summary.end"       // from any node, with a Summary: a rank has ended badly, or with a status that was not seen
	SummaryLeave     = "summary.leave"     // from the keeper: the reply is the last Summary, or empty if another node keeps it
	SummaryKeep      = "summary.keep"      // from the head, with a Summary: keep this
)

// Outcome is how a step ended.
type Outcome string

// The outcomes.
const (
	OutcomeOK      Outcome = "ok"
	OutcomeFailed  Outcome = "failed"
	OutcomeKilled  Outcome = "killed"
	OutcomeUnknown Outcome = "unknown"
)

// Summary is what a site may log of a step. A field is zero until it is known.
type Summary struct {
	Library string
	Release string
	Startup time.Duration
	Outcome Outcome
	Cause   string
}

// Encode gives the summary as a payload.
func (s Summary) Encode() []byte {
	payload, _ := json.Marshal(s) // cannot fail
	return payload
}

// DecodeSummary takes what is not understood as not known.
func DecodeSummary(payload []byte) (s Summary) {
	_ = json.Unmarshal(payload, &s)
	return s
}

// ServiceMessage makes a request on a topic.
func ServiceMessage(topic string, payload []byte) *Message {
	return &Message{Body: &Message_Service{Service: &Service{Topic: topic, Payload: payload}}}
}
