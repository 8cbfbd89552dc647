//go:build cgo

package binding

import (
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A view is the part of a file that a rank sees, as a series of etypes. It never changes.
type view struct {
	displacement    int
	etype, filetype *dataType
	datarep         *datarep

	// These are measured in the file, where a datarep may give elements other sizes.
	etypeSize int
	tile      *shape
	tiling    datatype.Tiling // unless the tile is empty
}

func byteView() *view {
	b := predefinedType("BYTE")
	return newView(b, b, datareps["native"], true)
}

func predefinedType(name string) *dataType { return datatypes.get(namedType(name)) }

func newView(etype, filetype *dataType, rep *datarep, writable bool) *view {
	element, tile := rep.shapeOf(etype), rep.shapeOf(filetype)
	checkFileOrder("etype", element, writable)
	checkFileOrder("filetype", tile, writable)
	v := &view{etype: etype, filetype: filetype, datarep: rep, etypeSize: max(element.size, 1), tile: tile}
	if tile.size == 0 {
		return v
	}
	if element.size == 0 || tile.size%element.size != 0 {
		raise(errType, "the filetype has %d bytes, which is no whole number of etypes of %d", tile.size, element.size)
	}
	v.tiling = datatype.Tile(tile.typemap)
	return v
}

// checkFileOrder raises the class that programs written for ROMIO expect.
func checkFileOrder(name string, s *shape, writable bool) {
	if s.size == 0 {
		return
	}
	if s.trueLower < 0 || s.extent() < 0 {
		raise(errIO, "the %s has a negative displacement or extent", name)
	}
	sorted, apart := datatype.Tile(s.typemap).Order()
	if !sorted {
		raise(errIO, "the %s's displacements decrease; in a view they must not", name)
	}
	if !apart && writable {
		raise(errIO, "the %s's blocks overlap, which they may only with MPI_MODE_RDONLY", name)
	}
}

// checkReach checks that the view has the given bytes, from an offset in etypes on.
func (v *view) checkReach(offset, bytes int) {
	if offset < 0 {
		raise(errArg, "offset is %d; it must not be negative", offset)
	}
	if bytes == 0 {
		return
	}
	if v.tile.size == 0 {
		raise(errIO, "the view has an empty filetype, so it has no room for %d bytes", bytes)
	}
	// An integer could overflow.
	last := float64(offset)*float64(v.etypeSize) + float64(bytes-1)
	tileStart := math.Floor(last/float64(v.tile.size)) * float64(v.tile.extent())
	if max(last, float64(v.displacement)+tileStart+float64(v.tile.trueUpper)) >= core.MaxFileOffset {
		raise(errArg, "%d bytes at offset %d of the view lie past the largest file", bytes, offset)
	}
}

// place says where t's buffer lies in the file, from an offset in etypes on.
func (v *view) place(t *core.FileTransfer, offset int) {
	bytes := t.Buffer.Size()
	v.checkReach(offset, bytes)
	if bytes == 0 {
		t.Place = datatype.Bytes(0)
		return
	}
	start, place := v.tiling.Place(offset*v.etypeSize, bytes)
	t.Offset, t.Place = int64(v.displacement+start), place
	t.Ascends = v.tiling.Ascends(offset*v.etypeSize, bytes)
}

// byteOffset returns where in the file an etype starts.
func (v *view) byteOffset(offset int) int {
	v.checkReach(offset, min(v.tile.size, 1))
	if v.tile.size == 0 {
		return v.displacement
	}
	return v.displacement + v.tiling.Offset(offset*v.etypeSize)
}

// end returns the offset of the first etype that starts beyond a file of the given size.
func (v *view) end(size int) int {
	if v.tile.size == 0 {
		return 0
	}
	return (v.tiling.Before(size-v.displacement) + v.etypeSize - 1) / v.etypeSize
}

// FileSetView is MPI_File_set_view.
func (c *Call) FileSetView(h Handle, displacement int, etype, filetype Handle, rep Strings, hints Handle) {
	f := c.file(h)
	var v *view
	sequential := hasMode(f.amode, "SEQUENTIAL")
	mistake := c.mistakeIn(func() {
		checkHints(hints)
		if sequential != (displacement == constant("MPI_DISPLACEMENT_CURRENT")) {
			raise(errArg, "the displacement must be MPI_DISPLACEMENT_CURRENT if, and only if, the file has MPI_MODE_SEQUENTIAL")
		}
		if !sequential && displacement < 0 {
			raise(errArg, "the displacement is %d; it must not be negative", displacement)
		}
		v = newView(committedType(etype), committedType(filetype), datarepNamed(rep.one()), !hasMode(f.amode, "RDONLY"))
	})
	rewind := func(int64) (int64, error) { return 0, nil }
	previous := c.askFile(f, func() (int64, error) { return f.core.SeekShared(forever, c.name, nil, rewind, mistake) })
	v.displacement = displacement
	if sequential {
		v.displacement = f.view.byteOffset(previous)
	}
	f.view, f.position = v, 0
}

// FileGetView is MPI_File_get_view.
func (c *Call) FileGetView(h Handle, displacement, etype, filetype Ref, rep Text) {
	f := c.file(h)
	displacement.set(f.view.displacement)
	etype.setHandle(f.view.etype.handOutCopy())
	filetype.setHandle(f.view.filetype.handOutCopy())
	rep.set(f.view.datarep.name, limitOf("MPI_MAX_DATAREP_STRING"))
}

// handOutCopy returns a predefined datatype itself, and else a new one that is made in the same way.
func (t *dataType) handOutCopy() Handle {
	if datatypes.isPredefined(t.handle) || t.unnamed {
		return t.handle
	}
	return (&dataType{shape: t.shape, recipe: t.recipe, committed: true}).retain()
}

// FileGetTypeExtent is MPI_File_get_type_extent.
func (c *Call) FileGetTypeExtent(h Handle, datatype Handle, extent Ref) {
	extent.set(c.file(h).view.datarep.shapeOf(datatypes.get(datatype)).extent())
}

// FileGetByteOffset is MPI_File_get_byte_offset.
func (c *Call) FileGetByteOffset(h Handle, offset int, bytes Ref) {
	bytes.set(c.file(h).view.byteOffset(offset))
}
