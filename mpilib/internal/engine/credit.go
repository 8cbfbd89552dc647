package engine

import "github.com/gompi-hpc/gompi/mpilib/internal/transport"

// A sender may have eager bytes unconsumed at each peer, up to its credit limit. The
// receiver repays an eighth of that limit at a time. Jobs of different sizes have
// different limits, so it assumes the least until the sender has named its own.
const (
	totalCredit   = 64 << 20
	leastCredit   = 2 * transport.MaxWhole
	largestCredit = 4 << 20
	repayments    = 8 // for each limit's worth
)

func creditLimitFor(ranks int) int { return min(max(totalCredit/ranks, leastCredit), largestCredit) }

func cost(length int) int { return length + frameOverhead }

func (e *Engine) repay(p *peer, h *transport.Header) {
	if h.Kind == kindEager {
		e.countConsumed(p, int(h.Length))
	}
}

// countConsumed counts the credit of a consumed eager message.
func (e *Engine) countConsumed(p *peer, length int) {
	p.owed += cost(length)
	if p.owed >= p.repayAt {
		e.sendCredit(p)
	}
}

func (e *Engine) sendCredit(p *peer) {
	owed := p.owed
	p.owed, p.knowsLimit = 0, true
	e.control(p, transport.Header{Kind: kindCredit, Stamp: uint64(owed), Tag: int32(e.creditLimit)}, nil)
}

func (e *Engine) onCredit(p *peer, h *transport.Header) {
	p.unconsumed -= int(min(h.Stamp, uint64(p.unconsumed)))
	p.repayAt = min(max(int(h.Tag), leastCredit), largestCredit) / repayments
	if !p.knowsLimit {
		e.sendCredit(p)
	}
}
