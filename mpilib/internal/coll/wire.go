package coll

import "encoding/binary"

// encodeList returns the wire form of a header and a list, whose types have a fixed size.
func encodeList[T, H any](header *H, list []T) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, header)
	b, _ = binary.Append(b, binary.LittleEndian, list)
	return b
}

// decodeList reverses encodeList, for a list of at most limit entries.
func decodeList[T, H any](b []byte, header *H, limit int) (list []T, ok bool) {
	n, err := binary.Decode(b, binary.LittleEndian, header)
	size := binary.Size(new(T))
	if err != nil || (len(b)-n)%size != 0 || (len(b)-n)/size > limit {
		return nil, false
	}
	list = make([]T, (len(b)-n)/size)
	_, err = binary.Decode(b[n:], binary.LittleEndian, list)
	return list, err == nil
}
