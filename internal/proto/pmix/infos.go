package pmix

// ArrayOf makes an array of a concrete type other than Number and Real.
func ArrayOf[T Value](items []T) Array {
	var zero T
	a := Array{Elem: zero.Type(), Items: make([]Value, len(items))}
	for i, item := range items {
		a.Items[i] = item
	}
	return a
}

// ItemsOf returns the elements of type T in v, or nil if v is not an array.
func ItemsOf[T Value](v Value) []T {
	a, _ := v.(Array)
	var items []T
	for _, item := range a.Items {
		if t, ok := item.(T); ok {
			items = append(items, t)
		}
	}
	return items
}

// AsInt reads a number of any width: servers disagree on the types of keys.
func AsInt(v Value) (int64, bool) {
	n, ok := v.(Number)
	return int64(n.Bits), ok
}

// AsString reads a string or a namespace.
func AsString(v Value) (string, bool) {
	switch s := v.(type) {
	case String:
		return string(s), true
	case Namespace:
		return string(s), true
	}
	return "", false
}

// Infos is a list of attributes.
type Infos []Info

// Find returns the first value under key, or nil.
func (l Infos) Find(key string) Value {
	for _, info := range l {
		if info.Key == key {
			return info.Value
		}
	}
	return nil
}

// Flag reports whether key is set. By PMIx's rule, a key with no value is true.
func (l Infos) Flag(key string) bool {
	switch v := l.Find(key).(type) {
	case Undefined:
		return true
	case Number:
		return v.Bits != 0
	}
	return false
}

// Int returns the number under key.
func (l Infos) Int(key string) (int64, bool) { return AsInt(l.Find(key)) }

// Text returns the string under key, or "".
func (l Infos) Text(key string) string {
	s, _ := AsString(l.Find(key))
	return s
}
