// Package pmi reads and writes the PMI-1 and PMI-2 wire protocols, and is a
// client of the first, which every PMI-2 server also speaks.
//
// Both open with a PMI-1 "init" line on an inherited socket, and then alternate
// request and reply. The package holds no job state, and its client does not know
// the PMI_PORT way of connecting or the group barriers of PMI 1.2.
package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Limits on what a peer may send. Input past one is refused with [ErrLimit].
const (
	MaxMessage = 256 << 10 // bytes; a spawn request carries whole command lines
	MaxFields  = 4096
)

// The kinds of decoding error.
var (
	ErrMalformed = errors.New("malformed PMI message")
	ErrLimit     = errors.New("PMI message exceeds a limit")
)

// Field is one key=value pair.
type Field struct{ Key, Value string }

// Message is a command and its fields, in order.
type Message struct {
	Command string
	Fields  []Field
}

// New starts a message.
func New(command string) Message { return Message{Command: command} }

// With returns m with one more field.
func (m Message) With(key, value string) Message {
	m.Fields = append(m.Fields[:len(m.Fields):len(m.Fields)], Field{key, value})
	return m
}

// WithInt is With for a number.
func (m Message) WithInt(key string, n int) Message { return m.With(key, strconv.Itoa(n)) }

// Get returns the first value under key, or "".
func (m Message) Get(key string) string {
	for _, f := range m.Fields {
		if f.Key == key {
			return f.Value
		}
	}
	return ""
}

// Int returns the number under key.
func (m Message) Int(key string) (int, bool) {
	n, err := strconv.ParseInt(m.Get(key), 10, 32)
	return int(n), err == nil
}

func assemble(fields []Field, commandKey string) (Message, error) {
	if len(fields) == 0 || fields[0].Key != commandKey || fields[0].Value == "" {
		return Message{}, fmt.Errorf("%w: it does not start with %s=", ErrMalformed, commandKey)
	}
	return Message{fields[0].Value, append([]Field(nil), fields[1:]...)}, nil
}

var errTooManyFields = fmt.Errorf("%w: more than %d fields", ErrLimit, MaxFields)
var errTooLong = fmt.Errorf("%w: more than %d bytes", ErrLimit, MaxMessage)

// AppendV1 appends m as a PMI-1 line. The protocol has no quoting, so a line
// break in a value becomes a space.
func (m Message) AppendV1(b []byte) []byte {
	b = append(append(b, "cmd="...), m.Command...)
	for _, f := range m.Fields {
		b = append(append(append(b, ' '), f.Key...), '=')
		b = append(b, strings.ReplaceAll(f.Value, "\n", " ")...)
	}
	return append(b, '\n')
}

// ReadV1 reads a PMI-1 line, or the lines from "mcmd=" to "endcmd". It returns
// [io.EOF] only between messages.
func ReadV1(r *bufio.Reader) (Message, error) {
	budget := MaxMessage
	line, err := readLine(r, &budget)
	if err != nil {
		return Message{}, err
	}
	if strings.HasPrefix(line, "mcmd=") {
		return readMultiline(r, line, budget)
	}
	var fields []Field
	for rest := strings.TrimLeft(line, " "); rest != ""; rest = strings.TrimLeft(rest, " ") {
		if len(fields) > MaxFields {
			return Message{}, errTooManyFields
		}
		end := fieldEnd(rest)
		key, value, _ := strings.Cut(rest[:end], "=")
		fields = append(fields, Field{key, value})
		rest = rest[end:]
	}
	return assemble(fields, "cmd")
}

// fieldEnd finds the end of the first field of s. Words with no "=" belong to
// the value before them: clients send names and messages with spaces in them.
func fieldEnd(s string) int {
	end, start := 0, 0
	for word := range strings.SplitSeq(s, " ") {
		if start > 0 && strings.Contains(word, "=") {
			break
		}
		if word != "" {
			end = start + len(word)
		}
		start += len(word) + 1
	}
	return end
}

func readMultiline(r *bufio.Reader, line string, budget int) (Message, error) {
	var fields []Field
	for line != "endcmd" {
		if len(fields) > MaxFields {
			return Message{}, errTooManyFields
		}
		key, value, _ := strings.Cut(line, "=")
		fields = append(fields, Field{key, value})
		var err error
		line, err = readLine(r, &budget)
		if err != nil {
			return Message{}, midMessage(err)
		}
	}
	return assemble(fields, "mcmd")
}

func readLine(r *bufio.Reader, budget *int) (string, error) {
	var line []byte
	for {
		part, err := r.ReadSlice('\n')
		*budget -= len(part)
		if *budget < 0 {
			return "", errTooLong
		}
		line = append(line, part...)
		switch {
		case err == nil:
			return string(line[:len(line)-1]), nil
		case errors.Is(err, bufio.ErrBufferFull):
		case len(line) > 0:
			return "", midMessage(err)
		default:
			return "", err
		}
	}
}

// midMessage is the error of a read that began inside a message.
func midMessage(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

const lengthDigits = 6

// AppendV2 appends m as a PMI-2 message.
func (m Message) AppendV2(b []byte) []byte {
	var body strings.Builder
	for _, f := range append([]Field{{"cmd", m.Command}}, m.Fields...) {
		body.WriteString(f.Key + "=" + strings.ReplaceAll(f.Value, ";", ";;") + ";")
	}
	return fmt.Appendf(b, "%-*d%s", lengthDigits, body.Len(), body.String())
}

// ReadV2 reads a PMI-2 message. It returns [io.EOF] only between messages.
func ReadV2(r *bufio.Reader) (Message, error) {
	var header [lengthDigits]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Message{}, err
	}
	length, err := strconv.ParseUint(strings.Trim(string(header[:]), " "), 10, 32)
	if err != nil {
		return Message{}, fmt.Errorf("%w: its length is %q", ErrMalformed, header)
	}
	if length > MaxMessage {
		return Message{}, errTooLong
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(r, body); err != nil {
		return Message{}, midMessage(err)
	}
	var fields []Field
	for rest := string(body); rest != ""; {
		if len(fields) > MaxFields {
			return Message{}, errTooManyFields
		}
		key, tail, _ := strings.Cut(rest, "=")
		end := valueEnd(tail)
		if end < 0 {
			return Message{}, fmt.Errorf("%w: a field is not key=value;", ErrMalformed)
		}
		fields = append(fields, Field{key, strings.ReplaceAll(tail[:end], ";;", ";")})
		rest = tail[end+1:]
	}
	return assemble(fields, "cmd")
}

// valueEnd finds the first semicolon that is not doubled, or gives -1.
func valueEnd(s string) int {
	for i := 0; i < len(s); i++ {
		if s[i] == ';' {
			if !strings.HasPrefix(s[i:], ";;") {
				return i
			}
			i++
		}
	}
	return -1
}
