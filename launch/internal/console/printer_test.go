package console

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

func chunk(rank int, text string) *wire.Output {
	return &wire.Output{Rank: int32(rank), Data: []byte(text)}
}

func TestLinesSurviveAnyChunking(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var out strings.Builder
		p := newPrinter(&out, io.Discard, true)
		var texts, got [3]string
		for rank := range texts {
			for range 20 {
				texts[rank] += strings.Repeat(fmt.Sprint(rank), random.IntN(30)) + "\n"
			}
		}
		for left := texts; left != [3]string{}; {
			rank := random.IntN(len(left))
			if n := min(len(left[rank]), 1+random.IntN(40)); n > 0 {
				p.print(chunk(rank, left[rank][:n]))
				left[rank] = left[rank][n:]
			}
		}
		for line := range strings.Lines(out.String()) {
			got[line[1]-'0'] += line[len("[0] "):]
		}
		if got != texts {
			t.Fatalf("got %q, want %q", got, texts)
		}
	}
}

func TestUnfinishedLines(t *testing.T) {
	var out strings.Builder
	p := newPrinter(&out, &out, false)
	p.shared = true
	long := strings.Repeat("x", maxLine+1)
	for _, c := range []*wire.Output{chunk(0, "a"), chunk(1, "b\n"), chunk(0, ""), chunk(1, long), chunk(1, "y\nz")} {
		p.print(c)
	}
	_ = p.close()
	p.notice([]byte("gompi: over"))
	if got, want := strings.Replace(out.String(), long, "LONG", 1), "b\na\nLONGy\nz\ngompi: over\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPromptsReachAPerson(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		p := newPrinter(&out, io.Discard, false)
		p.interactive = true
		p.print(chunk(1, "half a li"))
		p.print(chunk(0, "Enter n: "))
		time.Sleep(time.Minute)
		p.mu.Lock()
		defer p.mu.Unlock()
		if out.String() != "Enter n: " {
			t.Errorf("got %q", out.String())
		}
	})
}
