package fabric

import (
	"cmp"
	"fmt"
	"strings"
)

// String gives the survey as lines of a label, a tab and a value.
func (s *Survey) String() string {
	var text strings.Builder
	if s.Version != "" {
		fmt.Fprintf(&text, "libfabric\t%s, %s\n", s.Version, cmp.Or(s.Library, "at an unknown path"))
	}
	if s.Error != "" {
		fmt.Fprintf(&text, "provider\tnone: %s\n", s.Error)
		return text.String()
	}
	fmt.Fprintf(&text, "provider\t%v, %s\n", s.Chosen, s.Reason)
	fmt.Fprintf(&text, "usable\t%s\n", strings.Join(s.Names(), ", "))
	return text.String()
}
