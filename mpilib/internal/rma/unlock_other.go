//go:build !amd64 || race

package rma

func (p *Part) unlock() {
	p.ordering.show()
	p.holder.Store(0)
}
