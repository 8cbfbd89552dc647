package stall

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

const (
	// An alarm shows the largest groups and the odd ones, up to maxGroups of each.
	maxGroups = 12
	maxCycle  = 8
)

// String gives the whole report, with no "gompi: " prefix and no final newline.
func (r Report) String() string {
	headline := fmt.Sprintf("%s has %s", r.Job, count(r.Size, "rank"))
	if r.IdleSeconds >= 1 {
		headline += ", and has made no progress for " + seconds(r.IdleSeconds)
	}
	lines := append([]string{headline}, r.body(len(r.Groups))...)
	for _, s := range r.Stacks {
		who := count(s.Goroutines, "goroutine")
		if s.Threads > 0 {
			who = count(s.Threads, "thread")
		}
		lines = append(lines, fmt.Sprintf("%s on %s:", who, phrase(s.Ranks)))
		for _, f := range s.Frames {
			lines = append(lines, "  "+f.Function+prefixed(" at ", f.Source))
		}
	}
	return join(lines)
}

func (r Report) alarmText(outcome string) string {
	headline := fmt.Sprintf("%s has made no progress for %s", r.Job, seconds(r.stalledFor().Seconds()))
	if r.CycleSeconds > 2*r.IdleSeconds {
		headline = fmt.Sprintf("in %s, %s made no progress for %s", r.Job, rankset.Phrase(r.Cycle), seconds(r.CycleSeconds))
	}
	return join(append([]string{headline + "; " + outcome}, r.body(maxGroups)...))
}

// shape is equal for two stalls with the same ranks blocked at the same lines.
func (r Report) shape() string {
	var shape strings.Builder
	for _, g := range r.Groups {
		if g.State == waiting {
			fmt.Fprintln(&shape, g.Ranks, g.Call, g.Source)
		}
	}
	return shape.String()
}

func (r Report) body(most int) (lines []string) {
	var odd []string
	for i, g := range r.Groups {
		if g.Odd && len(odd) < most {
			odd = append(odd, g.who())
		} else if i >= most {
			continue
		}
		lines = append(lines, g.who()+": "+g.what())
	}
	if hidden := len(r.Groups) - len(lines); hidden > 0 {
		lines = append(lines, fmt.Sprintf("and %s, which gompi inspect shows", count(hidden, "more group")))
	}
	if len(r.Cycle) > 0 {
		lines = append(lines, "wait cycle: "+describeCycle(r.Cycle))
	}
	if odd != nil {
		lines = append(lines, "odd one out: "+strings.Join(odd, ", "))
	}
	return lines
}

func (g Group) who() string {
	if g.Hosts == "" {
		return phrase(g.Ranks)
	}
	return fmt.Sprintf("%s on %.200s", phrase(g.Ranks), g.Hosts)
}

func (g Group) what() string {
	var what string
	switch g.State {
	case waiting:
		what = g.verb() + " in " + g.Call + prefixed(" on ", g.Comm) + g.whom() + prefixed(", tag ", g.Tag)
	case outside:
		what = "outside MPI" + prefixed(", ", g.Activity)
	case finished:
		what = "finished"
	default:
		what = g.Known
	}
	what += prefixed(", at ", g.Source)
	if g.Missing != "" {
		what += "; not entered by " + phrase(g.Missing)
	}
	return what
}

func (g Group) verb() string {
	if g.Polling {
		return "polling"
	}
	return "waiting"
}

func (g Group) whom() string {
	direction := " from "
	if g.Sending {
		direction = " to "
	}
	switch {
	case g.Peers == "":
		return ""
	case g.Peers == "any":
		return direction + "any rank"
	case g.Peers[0] == '+' || g.Peers[0] == '-':
		return direction + "rank" + g.Peers
	}
	return direction + phrase(g.Peers)
}

func describeCycle(cycle []int) string {
	var steps []string
	for _, rank := range cycle[:min(len(cycle), maxCycle)] {
		steps = append(steps, "rank "+strconv.Itoa(rank))
	}
	if len(cycle) > maxCycle {
		steps = append(steps, fmt.Sprintf("%d more", len(cycle)-maxCycle))
	}
	return strings.Join(append(steps, steps[0]), " -> ")
}

func phrase(set string) string {
	ranks, _ := rankset.Parse(set) // a bad set reads "no rank"
	return rankset.Phrase(ranks)
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func seconds(s float64) string {
	d := time.Duration(s * float64(time.Second))
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Truncate(time.Second).String()
}

// join indents all lines but the first. Names come from the job, so control characters are replaced.
func join(lines []string) string {
	for i, line := range lines {
		lines[i] = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return '?'
			}
			return r
		}, line)
	}
	return strings.Join(lines, "\n  ")
}
