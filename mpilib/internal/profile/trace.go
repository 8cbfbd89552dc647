package profile

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// traceFormat is the version of what gompi puts in a trace: see docs/use/profiling.md.
const traceFormat = 1

// A TraceWriter streams snapshots as Chrome trace-event JSON, one process per
// rank, so that only one rank's events are in memory at a time.
type TraceWriter struct {
	out       *bufio.Writer // keeps the first error for Close
	origin    time.Time
	separator string
}

// NewTraceWriter starts a trace whose time zero is origin.
func NewTraceWriter(w io.Writer, origin time.Time) *TraceWriter {
	t := &TraceWriter{out: bufio.NewWriter(w), origin: origin}
	_, _ = fmt.Fprintf(t.out, `{"otherData":{"gompiTraceFormat":%d},"traceEvents":[`, traceFormat)
	return t
}

// Add writes one rank's events.
func (t *TraceWriter) Add(rank int, s Snapshot) {
	t.event(`{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}}`, rank, quote(fmt.Sprintf("rank %d on %s", rank, s.Host)))
	t.event(`{"ph":"M","name":"process_sort_index","pid":%d,"args":{"sort_index":%[1]d}}`, rank)
	names := make([]string, len(s.Calls))
	for i, call := range s.Calls {
		names[i] = quote(call.Name)
	}
	shift := s.Origin.Sub(t.origin)
	var tracks trackSet
	for _, e := range s.Events {
		t.event(`{"ph":"X","name":%s,"pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f,"args":{"bytes":%d}}`,
			names[e.Call], rank, tracks.place(e), microseconds(shift+e.Start), microseconds(e.Length), e.Bytes)
	}
}

// Close ends the trace and reports the first write error.
func (t *TraceWriter) Close() error {
	_, _ = t.out.WriteString("\n]}\n")
	return t.out.Flush()
}

func (t *TraceWriter) event(format string, args ...any) {
	_, _ = t.out.WriteString(t.separator + "\n")
	_, _ = fmt.Fprintf(t.out, format, args...)
	t.separator = ","
}

// A trackSet holds the time from which each track is free. Viewers drop events
// that partly overlap on one track, as the calls of two goroutines do.
type trackSet []time.Duration

func (tracks *trackSet) place(e Event) int {
	for i, free := range *tracks {
		if free <= e.Start {
			(*tracks)[i] = e.Start + e.Length
			return i
		}
	}
	*tracks = append(*tracks, e.Start+e.Length)
	return len(*tracks) - 1
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func quote(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted)
}
