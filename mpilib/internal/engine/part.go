package engine

// Part returns n bytes of d from position from on, without copying them. The
// result is untyped, since it may split an element.
func (d *Data) Part(from, n int) Data {
	if d.Layout == nil {
		return Data{Bytes: d.Bytes[from : from+n]}
	}
	return Data{Bytes: d.Bytes, Layout: d.Layout.Range(from, n)}
}
