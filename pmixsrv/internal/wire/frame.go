// Package wire holds the messages among a step's head and servers, and their framing:
// a big-endian 32-bit length, then one protobuf Message.
package wire

//go:generate protoc --go_out=. --go_opt=paths=source_relative wire.proto

import "github.com/gompi-hpc/gompi/internal/net/framed"

// MaxMessage is the most bytes that one message may take.
const MaxMessage = 256 << 20

// Format is the framing.
var Format = framed.Format{Max: MaxMessage, Unmarshal: unmarshal}

// Encode returns the frame that holds m.
func Encode(m *Message) ([]byte, error) { return Format.Encode(m) }
