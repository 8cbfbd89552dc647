package engine

import "runtime/debug"

// A program in another language may give a buffer that is bad, or free one too early. A goroutine
// of the library's that may be first to touch it starts with: defer e.GuardFaults()().

// GuardFaults returns a function that, when deferred, gives a bad address to Config.Fault. It needs no lock.
func (e *Engine) GuardFaults() func() {
	if e.config.Fault == nil {
		return func() {}
	}
	debug.SetPanicOnFault(true)
	return func() {
		value := recover()
		if fault, ok := value.(interface{ Addr() uintptr }); ok {
			e.config.Fault(fault.Addr())
		}
		if value != nil {
			panic(value)
		}
	}
}
