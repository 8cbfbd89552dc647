package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

var errEmptyName = errors.New("the name is empty")

// declareStreams declares the options about standard input, output and errors.
func (f *jobFlags) declareStreams(flags *pflag.FlagSet) {
	streams := &f.job.Streams
	flags.Func("stdin", "give standard input to `RANK`: a number (default 0) or none", f.setStdin)
	flags.BoolVar(&f.job.TagOutput, "tag-output", false, "start each line of output with its rank, as in \"[3] \"")
	alias(flags, "tag-output", "prepend-rank", "l", "label")
	flags.BoolVar(&streams.MergeErrors, "merge-stderr-to-stdout", false, "send each rank's errors where its output goes")
	flags.Func("output-filename", "also write each rank's streams to `DIR`/1/rank.N/stdout and stderr; DIR:nocopy only there", f.setOutputDir)
	alias(flags, "output-filename", "output-directory")
	flags.Func("outfile-pattern", "write output only to `FILE`, where %r is the rank", f.setFilePattern(&streams.OutputFile))
	alias(flags, "outfile-pattern", "outfile")
	flags.Func("errfile-pattern", "write errors only to `FILE`, where %r is the rank", f.setFilePattern(&streams.ErrorFile))
	alias(flags, "errfile-pattern", "errfile")
	flags.BoolVarP(&streams.Quiet, "quiet", "q", false, "do not name the ranks that exit with a status other than 0")
	declareHidden(flags, "output", f.setOutputDirectives)
}

func (f *jobFlags) setStdin(text string) error {
	f.job.NoStdin = text == "none"
	rank, err := strconv.ParseUint(text, 10, 31)
	if err != nil && !f.job.NoStdin {
		return errors.New("want one rank, or none")
	}
	f.job.Streams.InputRank = int(rank)
	return nil
}

var errTwoKindsOfFiles = errors.New("give either one --output-filename, or -outfile-pattern and -errfile-pattern")

// setOutputDir reads DIR[:nocopy,nojobid], and lays the files out as Open MPI 4 does.
func (f *jobFlags) setOutputDir(text string) error {
	streams := &f.job.Streams
	if streams.OutputFile+streams.ErrorFile != "" {
		return errTwoKindsOfFiles
	}
	dir, qualifiers, _ := strings.Cut(text, ":")
	if dir == "" {
		return errEmptyName
	}
	job := "/1"
	streams.CopyToConsole = true
	for qualifier := range strings.FieldsFuncSeq(strings.ToLower(qualifiers), func(r rune) bool { return r == ',' || r == ':' }) {
		switch qualifier {
		case "nocopy":
			streams.CopyToConsole = false
		case "nojobid":
			job = ""
		default:
			return fmt.Errorf("want nocopy or nojobid after the colon, not %q", qualifier)
		}
	}
	dir = strings.ReplaceAll(dir, "%", "%%") + job + "/rank.%R"
	streams.OutputFile, streams.ErrorFile = dir+"/stdout", dir+"/stderr"
	f.hasOutputDir = true
	return nil
}

func (f *jobFlags) setFilePattern(file *string) func(string) error {
	return func(pattern string) error {
		_, unknown, hasUnknown := strings.Cut(strings.NewReplacer("%%", "", "%r", "").Replace(pattern), "%")
		switch {
		case f.hasOutputDir:
			return errTwoKindsOfFiles
		case pattern == "":
			return errEmptyName
		case hasUnknown:
			return fmt.Errorf("cannot fill in %%%.1s; only %%r, the rank", unknown)
		}
		*file = pattern
		return nil
	}
}

// setOutputDirectives reads Open MPI 5's spelling of the options above.
func (f *jobFlags) setOutputDirectives(list string) error {
	for directive := range strings.SplitSeq(list, ",") {
		name, dir, _ := strings.Cut(directive, "=")
		switch strings.ToLower(name) {
		case "tag":
			f.job.TagOutput = true
		case "merge", "merge-stderr-to-stdout":
			f.job.Streams.MergeErrors = true
		case "dir", "directory":
			if err := f.setOutputDir(dir); err != nil {
				return err
			}
		default:
			return fmt.Errorf("cannot honour %q; want tag, merge or dir=DIR", name)
		}
	}
	return nil
}
