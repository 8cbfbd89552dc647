package place

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/textfile"
)

// A hostfile is one being read, in Open MPI's form, MPICH's, or both.
type hostfile struct {
	hostSet
	excluded  map[string]bool
	inComment bool // between /* and */
	spaced    *regexp.Regexp
}

// ReadHostfile reads one host a line, as "NAME slots=N" or "NAME:N". Errors
// start with name and the number of the line.
func ReadHostfile(name string, r io.Reader) ([]Host, error) {
	f := hostfile{excluded: map[string]bool{}, spaced: regexp.MustCompile(`\s*=\s*|\s*:\s*\d`)}
	if err := textfile.EachLine(name, r, maxLine, f.readLine); err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(f.hosts, func(h Host) bool {
		return f.excluded[withoutUser(h.Name)]
	})
	switch {
	case f.inComment:
		return nil, fmt.Errorf("%s ends inside a /* comment", name)
	case len(hosts) == 0:
		return nil, fmt.Errorf("%s names no host", name)
	}
	return hosts, nil
}

func (f *hostfile) readLine(line string) error {
	words := strings.Fields(f.spaced.ReplaceAllStringFunc(f.withoutComments(line), squeeze))
	switch {
	case len(words) == 0:
		return nil
	case words[0][0] == '+':
		return fmt.Errorf("cannot honour the relative host %.40q; give the host's name", words[0])
	case words[0] == "rank" && len(words) > 1 && words[1][0] >= '0' && words[1][0] <= '9':
		return errors.New("this is a line of a rankfile; use --rankfile")
	}
	keys, err := readKeys(words[1:])
	if err != nil {
		return err
	}
	if list, excludes := strings.CutPrefix(words[0], "^"); excludes {
		return f.exclude(list)
	}
	if err := f.addEntry(words[0], keys); err != nil {
		return fmt.Errorf("%w; %s", err, lineForms)
	}
	return nil
}

const lineForms = "a line is NAME, NAME:N or NAME slots=N"

func (f *hostfile) withoutComments(line string) string {
	var text strings.Builder
	for i := 0; i < len(line); i++ {
		switch rest := line[i:]; {
		case f.inComment && strings.HasPrefix(rest, "*/"), !f.inComment && strings.HasPrefix(rest, "/*"):
			f.inComment = !f.inComment
			text.WriteByte(' ')
			i++
		case f.inComment:
		case rest[0] == '#', strings.HasPrefix(rest, "//"):
			return text.String()
		default:
			text.WriteByte(rest[0])
		}
	}
	return text.String()
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

func (f *hostfile) exclude(list string) error {
	names, err := expandNames(list)
	f.added += len(names)
	if f.added > maxNames {
		return errTooManyNames
	}
	for _, name := range names {
		f.excluded[withoutUser(name)] = true
	}
	return err
}

// hostKeys are what follows a host's name on its line.
type hostKeys struct {
	slots, maxSlots int  // 0 if not given
	noSlots         bool // slots=0
	user            string
}

// withUser names the hosts as ssh wants them.
func (k *hostKeys) withUser(names []string) []string {
	if k.user != "" {
		for i, name := range names {
			names[i] = k.user + "@" + withoutUser(name)
		}
	}
	return names
}

func withoutUser(name string) string { return name[strings.LastIndexByte(name, '@')+1:] }

func readKeys(words []string) (hostKeys, error) {
	var keys hostKeys
	given := map[string]bool{}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		key := canonicalKey(name)
		if given[key] {
			return keys, fmt.Errorf("%s is given twice", name)
		}
		given[key] = true
		if err := keys.set(key, value); err != nil {
			return keys, err
		}
	}
	return keys, nil
}

func canonicalKey(name string) string {
	key := strings.ReplaceAll(strings.ToLower(name), "-", "_")
	switch key {
	case "count", "cpu":
		return "slots"
	case "slots_max", "cpu_max", "max_cpu", "count_max", "max_count":
		return "max_slots"
	case "username", "user_name":
		return "user"
	}
	return key
}

func (k *hostKeys) set(key, value string) (err error) {
	switch key {
	case "slots":
		k.noSlots = value == "0"
		if !k.noSlots {
			k.slots, err = parseSlots(value)
		}
	case "max_slots":
		k.maxSlots, err = parseSlots(value)
	case "user":
		k.user = value
		if value == "" || strings.Contains(value, "@") || invalidName(value+"@") {
			err = fmt.Errorf("%.40q is not a user's name", value)
		}
	case "port":
		err = errors.New("cannot honour port=; give the host a Port in ~/.ssh/config")
	case "binding", "slot":
		err = fmt.Errorf("cannot honour %s=; use --bind-to for all hosts, or --rankfile", key)
	case "ifhn":
		err = errors.New("cannot honour ifhn=; choose the network with GOMPI_INTERFACES")
	case "boards", "sockets", "sockets_per_board", "cores", "cores_per_socket":
		err = fmt.Errorf("cannot honour %s=, since each host describes its own hardware; give slots=N", key)
	default:
		err = fmt.Errorf("%.40q is not slots=N, max_slots=N or user=NAME; %s", key, lineForms)
	}
	return err
}
