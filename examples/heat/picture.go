package main

import (
	"errors"
	"image"
	"image/color"
	"image/png"
	"os"
	"slices"
)

// draw writes the plate as a PNG, scaled so that its hottest cell is white.
func draw(path string, plate []float64, n int) error {
	picture := image.NewPaletted(image.Rect(0, 0, n, n), glow())
	if hottest := slices.Max(plate); hottest > 0 {
		for i, heat := range plate {
			picture.Pix[i] = uint8(255 * heat / hottest)
		}
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(f, picture), f.Close())
}

// glow runs from black through red and yellow to white.
func glow() color.Palette {
	ramp := func(v int) uint8 { return uint8(min(max(v, 0), 255)) }
	palette := make(color.Palette, 256)
	for i := range palette {
		palette[i] = color.RGBA{R: ramp(3 * i), G: ramp(3*i - 255), B: ramp(3*i - 510), A: 255}
	}
	return palette
}
