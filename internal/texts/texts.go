// Package texts carries lists of the user's texts, which need not be UTF-8, through
// protobuf and JSON, whose strings must be.
package texts

// Bytes converts texts for a message.
func Bytes(texts []string) [][]byte { return convert[[]byte](texts) }

// Strings is the inverse of Bytes.
func Strings(texts [][]byte) []string { return convert[string](texts) }

func convert[To, From string | []byte](texts []From) []To {
	out := make([]To, len(texts))
	for i, text := range texts {
		out[i] = To(text)
	}
	return out
}
