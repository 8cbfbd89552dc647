package rma

import (
	"bytes"
	"testing"
)

func TestAnAbridgedMessageIsRestored(t *testing.T) {
	const (
		add      = from3 + "02010209" + oneRun
		read     = from3 + "00000200" + oneRun
		swap     = from3 + "03000200" + oneRun
		word0    = " 0000000000000000 0800000000000000 "
		word1    = " 0800000000000000 0800000000000000 "
		twoWords = " 0101010101010101 0202020202020202"
		whole    = "whole"
	)
	var sent, received history
	for i, step := range []struct {
		peer          int
		message, wire string
	}{
		{3, add + element1 + "0505", whole},
		{3, add + element1 + "0606", "0606"},
		{4, add + element1 + "0606", whole},
		{3, add + element3 + "0707", "0600000000000000 0707"},
		{3, add + element3 + "0808", "0808"},
		{3, "08" + add[2:] + element3 + "0808", whole}, // another window
		{3, read + element3, whole},
		{3, read + element3, ""},
		{3, read + element1, "0200000000000000"},
		{3, read + word0, whole},
		{3, swap + word0 + twoWords, whole},
		{3, swap + word0 + twoWords, twoWords},
		{3, swap + word1 + twoWords, whole},
	} {
		packet := unhex(t, step.message)
		want := packet
		if step.wire != whole {
			want = unhex(t, step.wire)
		}
		wire := sent.abridge(step.peer, packet)
		sent.remember(step.peer, packet)
		restored := received.restore(step.peer, wire)
		if !bytes.Equal(wire, want) || !bytes.Equal(restored, packet) {
			t.Errorf("message %d went as %x, and arrived as %x", i, wire, restored)
		}
	}
	if received.restore(3, []byte{1}) != nil || received.restore(5, nil) != nil {
		t.Error("a payload that fits no earlier message was restored")
	}
}
