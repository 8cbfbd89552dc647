package unwind

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strings"
)

// symbol is an entry of a symbol table, whose name has not been read.
type symbol struct {
	name        uint32
	info        byte
	defined     bool
	value, size uint64
}

func (s symbol) isFunction() bool {
	return s.defined && elf.ST_TYPE(s.info) == elf.STT_FUNC
}

// symbolTable reads .dynsym or .symtab, and its strings.
type symbolTable struct {
	entries, strings *cursor
}

// symbolTable returns the table of a type. An absent one is empty.
func (im *image) symbolTable(kind elf.SectionType) symbolTable {
	section := im.SectionByType(kind)
	if section == nil || int(section.Link) >= len(im.Sections) {
		return symbolTable{entries: sliceCursor(nil), strings: sliceCursor(nil)}
	}
	b := newBudget()
	return symbolTable{entries: sectionCursor(section, b), strings: sectionCursor(im.Sections[section.Link], b)}
}

func (t symbolTable) all() iter.Seq[symbol] {
	return func(yield func(symbol) bool) {
		for range maxSymbols {
			entry := t.entries.bytes(elf.Sym64Size)
			if entry == nil {
				return
			}
			s := symbol{
				name:    binary.LittleEndian.Uint32(entry),
				info:    entry[4],
				defined: elf.SectionIndex(binary.LittleEndian.Uint16(entry[6:])) != elf.SHN_UNDEF,
				value:   binary.LittleEndian.Uint64(entry[8:]),
				size:    binary.LittleEndian.Uint64(entry[16:]),
			}
			if !yield(s) {
				return
			}
		}
	}
}

// named yields the wanted symbols that have a name, without the version that .symtab may add.
// It sorts them in batches by the place of their names, so that the strings are read from front to back.
func (t symbolTable) named(wanted func(symbol) bool) iter.Seq2[string, symbol] {
	const batchSize = 1 << 15
	return func(yield func(string, symbol) bool) {
		var batch []symbol
		flush := func() bool {
			slices.SortFunc(batch, func(a, b symbol) int { return cmp.Compare(a.name, b.name) })
			for _, s := range batch {
				name, _, _ := strings.Cut(t.strings.textAt(uint64(s.name)), "@")
				if !t.strings.budget.spend(uint64(len(name))) || name != "" && !yield(name, s) {
					return false
				}
			}
			batch = batch[:0]
			return true
		}
		for s := range t.all() {
			if wanted(s) {
				batch = append(batch, s)
			}
			if len(batch) == batchSize && !flush() {
				return
			}
		}
		flush()
	}
}

// findNames puts the names that cover each address into the cache.
func (o *object) findNames(addresses []uint64) {
	addresses = slices.DeleteFunc(addresses, func(address uint64) bool {
		_, known := o.names[address]
		return known
	})
	if len(addresses) == 0 {
		return
	}
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)
	covered := func(s symbol) []uint64 {
		if !s.isFunction() {
			return nil
		}
		first, _ := slices.BinarySearch(addresses, s.value)
		count, _ := slices.BinarySearch(addresses[first:], s.value+s.size)
		return addresses[first : first+count]
	}

	found := map[uint64][]string{}
	unread := maxAliases * len(addresses)
	for _, kind := range []elf.SectionType{elf.SHT_DYNSYM, elf.SHT_SYMTAB} {
		for name, s := range o.symbolTable(kind).named(func(s symbol) bool { return len(covered(s)) > 0 }) {
			if unread == 0 || *o.cacheBytes > 2*maxCacheBytes {
				break
			}
			unread--
			o.charge(len(name))
			for _, address := range covered(s) {
				if len(found[address]) < maxAliases && !slices.Contains(found[address], name) {
					found[address] = append(found[address], name)
				}
			}
		}
	}
	for _, address := range addresses {
		slices.SortFunc(found[address], plainerName)
		o.names[address] = found[address]
		o.charge(0)
	}
}

// plainerName puts "read" before "__read", and "recv" before "precv".
func plainerName(a, b string) int {
	underscores := func(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }
	return cmp.Or(cmp.Compare(underscores(a), underscores(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func (im *image) imports(keep func(name string) bool) []string {
	kept := im.keptSymbols(keep, func(s symbol) bool { return !s.defined }, elf.SHT_DYNSYM)
	return slices.Sorted(maps.Keys(kept))
}

func (im *image) functions(keep func(name string) bool) map[string]uint64 {
	return im.keptSymbols(keep, symbol.isFunction, elf.SHT_DYNSYM, elf.SHT_SYMTAB)
}

// keptSymbols returns the values of symbols by name. A global symbol wins over a static one of the same name.
func (im *image) keptSymbols(keep func(string) bool, wanted func(symbol) bool, kinds ...elf.SectionType) map[string]uint64 {
	kept := map[string]uint64{}
	nameBytes := 0
	for _, kind := range kinds {
		for name, s := range im.symbolTable(kind).named(wanted) {
			_, repeated := kept[name]
			if repeated && elf.ST_BIND(s.info) == elf.STB_LOCAL || !keep(name) {
				continue
			}
			if !repeated {
				nameBytes += len(name)
			}
			if len(kept) == maxExports || nameBytes > maxCacheBytes {
				return kept
			}
			kept[name] = s.value
		}
	}
	return kept
}
