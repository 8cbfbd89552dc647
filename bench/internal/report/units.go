package report

import (
	"fmt"
	"math"
	"strconv"
)

// Unit says how a figure is printed.
type Unit string

// The units. Samples are always in the base unit.
const (
	Seconds Unit = "seconds"
	Bytes   Unit = "bytes"
	Share   Unit = "share" // 1 is 100%
	Times   Unit = "ratio"
	Count   Unit = "count"
)

func (u Unit) format(v float64) string {
	switch u {
	case Seconds:
		return scaled(v*1e9, "ns", "µs", "ms", "s")
	case Bytes:
		return scaled(v, "B", "kB", "MB", "GB")
	case Share:
		return fmt.Sprintf("%.2f%%", 100*v)
	case Times:
		return fmt.Sprintf("%.2f", v)
	default:
		return threeDigits(v)
	}
}

func scaled(v float64, units ...string) string {
	for len(units) > 1 && v >= 999.5 {
		v, units = v/1000, units[1:]
	}
	return threeDigits(v) + " " + units[0]
}

// threeDigits rounds to three significant digits, but never uses an exponent or rounds off whole units.
func threeDigits(v float64) string {
	if v == 0 {
		return "0"
	}
	scale := math.Pow(10, max(0, 2-math.Floor(math.Log10(math.Abs(v)))))
	return strconv.FormatFloat(math.Round(v*scale)/scale, 'f', -1, 64)
}

// Size prints a message size exactly, in the largest binary unit that divides it.
func Size(bytes int) string {
	units := []string{"B", "KiB", "MiB"}
	for len(units) > 1 && bytes > 0 && bytes%1024 == 0 {
		bytes, units = bytes/1024, units[1:]
	}
	return fmt.Sprint(bytes, " ", units[0])
}

func (u Unit) withSpread(e *Estimate) string {
	if e == nil {
		return "-"
	}
	if low, high := u.format(e.Low), u.format(e.High); low != high {
		return fmt.Sprintf("%s (%s to %s)", u.format(e.Value), low, high)
	}
	return u.format(e.Value)
}
