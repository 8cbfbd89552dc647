package engine

// A Topic says which handler an active message is for. The values travel between ranks.
type Topic uint8

// The topics of all layers. docs/internals/messages.md gives their formats.
const (
	// The audit of collectives.
	TopicReport      Topic = 100
	TopicVerdict     Topic = 101
	TopicLink        Topic = 102 // has no payload, and only opens a link
	TopicSkipVerdict Topic = 103
	TopicClosedSoFar Topic = 104
	TopicAllClosed   Topic = 105
	TopicNeverMade   Topic = 106

	// The making of communicators.
	TopicJoinFailed Topic = 107
	TopicIDQuery    Topic = 108
	TopicIDAnswer   Topic = 109
	TopicIDMissed   Topic = 113
	TopicIDOffer    Topic = 114

	// Agreements, and the proof of a rank's end that they need.
	TopicBallot   Topic = 110
	TopicEndQuery Topic = 111
	TopicEndProof Topic = 112

	TopicWindow Topic = 200 // one-sided access

	// Stall reports, under a launcher with no head of ours.
	TopicStallQuestion Topic = 220
	TopicStallAnswer   Topic = 221

	// The barriers of closing a session: of the whole job, and of the survivors of a death.
	TopicCloseArrive     Topic = 230
	TopicCloseRelease    Topic = 231
	TopicSurvivorQuery   Topic = 232
	TopicSurvivorRelease Topic = 233

	// In a test job, the proof that a closing rank's messages have arrived.
	TopicDeliveryQuery  Topic = 240
	TopicDeliveryAnswer Topic = 241
)
