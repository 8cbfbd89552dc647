package report

import (
	"fmt"
	"html"
	"math"
	"strings"
)

const (
	plotWidth, plotHeight = 760, 380
	plotLeft, plotRight   = 78, plotWidth - 135
	plotTop, plotBottom   = 40, plotHeight - 50
)

// Distinct to colour-blind readers too. The first, ours, is drawn last and thickest.
var lineColours = []string{"#000000", "#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#999999"}

type point struct{ x, y float64 }

// An axis maps values to pixels on a logarithmic scale.
type axis struct{ low, high, from, to float64 }

func (a axis) pixel(v float64) float64 {
	return a.from + (a.to-a.from)*math.Log(v/a.low)/math.Log(a.high/a.low)
}

func (t Table) series(column string) []point {
	var points []point
	for _, r := range t.Rows {
		if e := Summarize(r.Samples[column]); e != nil && e.Value > 0 {
			p := point{float64(r.Bytes), e.Value}
			if t.Plot.Bandwidth {
				p.y = p.x / e.Value
			}
			points = append(points, p)
		}
	}
	return points
}

func (t Table) axes() (x, y axis) {
	x = axis{1, 2, plotLeft, plotRight}
	low, high := math.Inf(1), 0.0
	for _, column := range t.Columns {
		for _, p := range t.series(column) {
			x.high = max(x.high, p.x)
			low, high = min(low, p.y), max(high, p.y)
		}
	}
	if high == 0 {
		low, high = 1, 1
	}
	return x, axis{math.Pow(10, math.Floor(math.Log10(low))), math.Pow(10, math.Floor(math.Log10(high))+1), plotBottom, plotTop}
}

func (t Table) svg() string {
	var b strings.Builder
	label := func(x, y float64, anchor, text string) {
		fmt.Fprintf(&b, `<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(text))
	}
	line := func(colour string, width float64, points ...point) {
		fmt.Fprintf(&b, `<polyline fill="none" stroke="%s" stroke-width="%g" points="`, colour, width)
		for _, p := range points {
			fmt.Fprintf(&b, "%.1f,%.1f ", p.x, p.y)
		}
		b.WriteString("\"/>\n")
	}

	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+
		"\n"+`<rect width="100%%" height="100%%" fill="white"/>`+"\n", plotWidth, plotHeight)
	fmt.Fprintf(&b, `<text x="%d" y="24" font-size="15" font-weight="bold">%s</text>`+"\n", plotLeft, html.EscapeString(t.Caption))
	label((plotLeft+plotRight)/2, plotHeight-10, "middle", "message size")

	const gridColour = "#dddddd"
	x, y := t.axes()
	for size := 1; float64(size) <= x.high; size *= 4 {
		at := x.pixel(float64(size))
		line(gridColour, 1, point{at, plotTop}, point{at, plotBottom})
		if size == 1 || math.Mod(math.Log2(float64(size)), 4) == 2 && size > 4 {
			label(at, plotBottom+18, "middle", Size(size))
		}
	}
	for v := y.low; v < 1.01*y.high; v *= 10 {
		text := Seconds.format(v)
		if t.Plot.Bandwidth {
			text = Bytes.format(v) + "/s"
		}
		line(gridColour, 1, point{plotLeft, y.pixel(v)}, point{plotRight, y.pixel(v)})
		label(plotLeft-8, y.pixel(v)+4, "end", text)
	}

	for i := len(t.Columns) - 1; i >= 0; i-- {
		colour, width := lineColours[i%len(lineColours)], 1.5
		if i == 0 {
			width = 2.5
		}
		points := t.series(t.Columns[i])
		for j, p := range points {
			points[j] = point{x.pixel(p.x), y.pixel(p.y)}
		}
		line(colour, width, points...)
		key := float64(plotTop + 10 + 20*i)
		line(colour, width, point{plotRight + 14, key}, point{plotRight + 38, key})
		label(plotRight+44, key+4, "start", t.Columns[i])
	}
	b.WriteString("</svg>\n")
	return b.String()
}
