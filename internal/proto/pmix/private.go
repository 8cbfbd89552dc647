package pmix

import (
	"strconv"
	"strings"
)

// gompi's extension of PMIx, between a Go rank and gompi's own server.
//
// The job info of a Go rank needs only KeyRelease, KeyRankMap, KeyStepKey,
// KeyHostname, KeyNetwork and, if it was spawned, KeyParent, all as plain
// kvals. In the same round trip, the rank registers for the events below
// with an [Announcement]. A get of KeyHostname for any rank is answered at once.
//
// A reply with a failure status may end with one string that says why.
const (
	KeyRelease     = "gompi.release"      // String
	KeyProtocolMin = "gompi.protocol.min" // Uint32
	KeyProtocolMax = "gompi.protocol.max" // Uint32
	KeyRankMap     = "gompi.map"          // String: the text form of a rankset.Map
	KeyStepKey     = "gompi.key"          // Bytes: secret
	KeyNetwork     = "gompi.network"      // String: what netif.DescribeHost gives, or empty
	KeySurvives    = "gompi.survives"     // Bool
	KeyOnlyJob     = "gompi.only.job"     // Bool, in the reply to a fence
	KeyClosed      = "gompi.closed"       // Bytes, empty: committed by a rank that knows another job, when it closes its session
	KeyRanks       = "gompi.ranks"        // String such as "0-2,5"
	KeyReason      = "gompi.reason"       // String
	KeyTopic       = "gompi.topic"        // String
	KeyPayload     = "gompi.payload"      // Bytes
)

// LocalName is the abstract Unix socket on which the server at a TCP port also listens.
func LocalName(port uint16) string { return "gompi-pmix/" + strconv.Itoa(int(port)) }

// IsGompis reports whether gompi's server made a namespace.
func IsGompis(namespace string) bool { return strings.HasPrefix(namespace, "gompi") }

// Private event codes, in the range that PMIx leaves to its users. The server
// sends them only to ranks that registered for them.
const (
	EventRanksFailed Status = -3101 // see RanksEvent
	// EventMessage carries a Message. A rank notifies with RangeHost to reach
	// the head, and with RangeJob to reach every live rank, itself included.
	EventMessage Status = -3103
	// EventJobEnding tells a rank that the job's failure has been reported, or that the job
	// got SIGTERM. The rank leaves both the ending and the explaining to the launcher.
	EventJobEnding Status = -3104
)

// Announcement is what a Go rank tells the server about itself.
type Announcement struct {
	Release                  string
	ProtocolMin, ProtocolMax uint32
	Survives                 bool // it wants a peer's failure as an event, not as the job's end
}

// Infos returns the attributes of the register-events request.
func (a Announcement) Infos() Infos {
	return Infos{
		{Key: KeyRelease, Value: String(a.Release)},
		{Key: KeyProtocolMin, Value: Uint32(a.ProtocolMin)},
		{Key: KeyProtocolMax, Value: Uint32(a.ProtocolMax)},
		{Key: KeySurvives, Value: Bool(a.Survives)},
	}
}

// Announcement returns the announcement in l, if there is one.
func (l Infos) Announcement() (Announcement, bool) {
	low, _ := l.Int(KeyProtocolMin)
	high, ok := l.Int(KeyProtocolMax)
	return Announcement{l.Text(KeyRelease), uint32(low), uint32(high), l.Flag(KeySurvives)}, ok
}

// Message is an opaque message between ranks and the head.
type Message struct {
	Topic   string
	Payload []byte
}

// Infos returns the attributes of an EventMessage.
func (m Message) Infos() Infos {
	return Infos{{Key: KeyTopic, Value: String(m.Topic)}, {Key: KeyPayload, Value: Bytes(m.Payload)}}
}

// Message returns the message in the attributes of an EventMessage.
func (l Infos) Message() Message {
	payload, _ := l.Find(KeyPayload).(Bytes)
	return Message{l.Text(KeyTopic), payload}
}

// Event is what a server pushes to a client, in a frame with TagEvent.
type Event struct {
	Code   Status
	Source Proc
	Infos  Infos
}

// RanksEvent reports that some ranks of a job, given as "0-2,5", have failed.
func RanksEvent(code Status, namespace, ranks, reason string) Event {
	return Event{code, Proc{namespace, RankWildcard}, Infos{
		{Key: KeyRanks, Value: String(ranks)},
		{Key: KeyReason, Value: String(reason)},
	}}
}

// Event appends a whole event.
func (e *Encoder) Event(ev Event) *Encoder {
	return e.Command(CmdNotify).Status(ev.Code).Item(ev.Source).Infos(ev.Infos)
}

// Event reads a whole event.
func (d *Decoder) Event() Event {
	if c := d.Command(); c != CmdNotify {
		d.fail(ErrMalformed, "an event opens with %s", c)
	}
	return Event{d.Status(), d.Proc(), d.Infos()}
}
