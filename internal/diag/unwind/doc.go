// Package unwind turns a sample of a process's thread into frames, function names and source lines.
//
// One Files serves all processes. Files.Process reads a process's mappings, Process.Unwind follows the call frame
// information in .eh_frame, and Process.Source reads line tables on demand. No table is loaded whole: files are read
// through small windows, and only the answers are kept.
//
// The job controls the files and the stack, so each has a limit below. What is malformed or over a limit gives a
// shorter stack, no name or no line, and never a panic.
//
// The package takes no samples, reads no memory of the process and knows nothing of MPI. It handles only 64-bit
// little-endian ELF for x86-64 and aarch64, and does not unwind code that was generated at run time or that has only
// .debug_frame. It gives up on opening a file whose server is dead, but a read of one that is already open may block.
package unwind

// Limits on a process and its stack.
const (
	maxMapsBytes = 64 << 20
	maxMappings  = 8192 // executable ones
	maxFrames    = 1024
	maxSteps     = 8192 // frames unwound for one sample, with those that test a guess
)

// Limits on what is kept. Past either, Files forgets everything and starts again.
const (
	maxOpenObjects = 512
	maxCacheBytes  = 8 << 20
)

// Limits on an ELF file.
const (
	maxSegments         = 256
	maxSections         = 512
	maxSectionNameBytes = 16 << 10
	maxSymbols          = 4 << 20 // in each table
	maxNameBytes        = 4096    // of a symbol or a path
	maxAliases          = 32      // names for one address
	maxExports          = 1 << 16 // names returned by Imports or Exports
	maxFunctionBytes    = 1 << 20 // of code searched for changes to the stack pointer
	maxChecksumBytes    = 1 << 30 // of a debug file that has no build ID
	maxLineRanges       = 1 << 16 // of units that .debug_aranges omits
)

// maxReadBytes limits the bytes read or decompressed for one lookup of symbols or of a line.
const maxReadBytes = 256 << 20

// Limits on call frame information.
const (
	maxEntryBytes      = 64 << 10 // of a CIE or an FDE, and so of its program
	maxRememberedRows  = 1024     // in one program
	maxScanBytes       = 64 << 20 // of an .eh_frame that has no search table
	maxScannedEntries  = 1 << 19
	maxExpressionBytes = 256
	maxExpressionSteps = 256
)

// ignorePanic is deferred around work on the job's files, on which the libraries may panic. The function then returns
// what it has so far.
func ignorePanic() {
	_ = recover()
}
