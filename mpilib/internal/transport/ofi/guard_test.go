//go:build linux && cgo

package ofi

import (
	"bytes"
	"errors"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
	"github.com/gompi-hpc/gompi/test/fabrics"
)

// An offer is a region of one rank's, which another reads.
type offer struct {
	t             *testing.T
	owner, reader *Transport
	region        transport.Region
	memory, got   []byte
}

var offered = bytes.Repeat([]byte{1}, 64<<10)

func newOffer(t *testing.T) *offer {
	ranks := transporttest.Star(t, Driver, 2)
	transporttest.Connect(ranks[0], ranks[1])
	o := &offer{t: t, owner: ranks[0].Transport.(*Transport), reader: ranks[1].Transport.(*Transport)}
	o.memory, o.got = bytes.Clone(offered), make([]byte, len(offered))
	o.region = o.owner.Register(o.memory, false)
	return o
}

func (o *offer) beginRead() *transporttest.Outcome {
	read := new(transporttest.Outcome)
	if !o.reader.Read(0, o.got, o.region.Remote(), read) {
		o.t.Fatal("the read was refused")
	}
	return read
}

// post gives the provider all pieces of the reads, without a poll of the owner.
func (o *offer) post() {
	for len(o.reader.backlog) > 0 {
		o.reader.pollFabric()
		o.reader.postBacklog()
	}
}

// step polls only the fabric, so that the reader hears nothing over TCP.
func (o *offer) step() {
	o.owner.pollFabric()
	o.reader.pollFabric()
	o.reader.postBacklog()
}

func (o *offer) finish(read *transporttest.Outcome) {
	for read.Calls == 0 {
		o.step()
	}
}

func (o *offer) wantRightBytes(read *transporttest.Outcome) {
	o.finish(read)
	if read.Err != nil || !bytes.Equal(o.got, offered) {
		o.t.Fatalf("a read over a sound link ended with %v, or with wrong bytes", read.Err)
	}
}

// takeBack does what a rank does whose send has lost its receiver, and then what its program may.
func (o *offer) takeBack() {
	var closed transporttest.Outcome
	o.owner.Disconnect(1, false)
	o.region.CloseLater(&closed)
	for closed.Calls == 0 {
		if !o.owner.Poll() {
			o.owner.sleep(holdTime)
		}
	}
	clear(o.memory)
}

func TestAReadThatOutlastsItsOfferFails(t *testing.T) {
	fabrics.Each(t, fabrics.Strict, func(t *testing.T, _ fabrics.Config) {
		t.Setenv("FI_STRICT_LATE", "1")
		for name, play := range map[string]func(*offer) *transporttest.Outcome{
			"begun before the loss": func(o *offer) *transporttest.Outcome {
				read := o.beginRead()
				o.takeBack()
				return read
			},
			"begun just after another has succeeded": func(o *offer) *transporttest.Outcome {
				o.wantRightBytes(o.beginRead())
				read := o.beginRead()
				o.takeBack()
				return read
			},
			"begun after the loss": func(o *offer) *transporttest.Outcome {
				o.takeBack()
				return o.beginRead()
			},
		} {
			o := newOffer(t)
			read := play(o)
			o.finish(read)
			if !errors.Is(read.Err, errGuardSet) {
				t.Errorf("a read %s ended with %v, and has the right bytes: %v", name, read.Err, bytes.Equal(o.got, offered))
			}
			o.reader.Disconnect(0, true) // or it would wait to close
		}
	})
}

func TestOnlyASlowReadAsksForTheGuardAfterItsData(t *testing.T) {
	fabrics.Each(t, fabrics.Selected(fabrics.StrictVerbs), func(t *testing.T, _ fabrics.Config) {
		o := newOffer(t)
		l := o.reader.links.Get(0)
		began := o.reader.now()
		read := o.beginRead()
		o.post()
		if l.pieces < 2 || l.recheckAt <= began {
			t.Fatalf("%d pieces left before the owner had answered any, want the guard's and the data's", l.pieces)
		}
		o.wantRightBytes(read)

		const never = 1 << 62
		l.validUntil, l.recheckAt = never, never
		o.wantRightBytes(o.beginRead())
		if l.recheckAt != never {
			t.Error("a read that ended in time read the guard")
		}

		l.validUntil = 0
		o.wantRightBytes(o.beginRead())
		if l.validUntil == 0 {
			t.Error("a read that ended too late did not read the guard")
		}
	})
}
