package transport

// A GuardedRegion is a [Region] that can be taken back from a reader which is lost, and so cannot say that it has
// finished. A transport must give these unless Close fails every Read that has not ended.
type GuardedRegion interface {
	Region
	// CloseLater takes the place of Close. It follows that peer's Disconnect, or precedes Shutdown. A Poll or Shutdown
	// calls done within a second, once no Read of the peer's can succeed with bytes that are changed afterwards.
	CloseLater(done Completion)
}
