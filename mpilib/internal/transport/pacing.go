package transport

import "time"

// Pacing implements [Pacer] for a transport that embeds it. It goes by the clock
// and not by a count, since a program may compute for long between two polls.
type Pacing struct {
	paced      bool
	quietUntil time.Duration
}

// Pace implements [Pacer].
func (p *Pacing) Pace(on bool) { p.paced = on }

// Hasten implements [Pacer].
func (p *Pacing) Hasten() { p.quietUntil = 0 }

// Paced reports whether pacing is on. Only then need a transport read its clock.
func (p *Pacing) Paced() bool { return p.paced }

// Skips reports whether a paced Poll makes no system call at that time of the transport's clock.
func (p *Pacing) Skips(now time.Duration) bool { return now < p.quietUntil }

// SkipUntil follows a paced Poll that has found nothing.
func (p *Pacing) SkipUntil(then time.Duration) { p.quietUntil = then }
