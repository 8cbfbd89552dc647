package place

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// This file reads the values of mpirun's options into a Policy.

// maxCPUs limits the numbers in a list of CPUs, and how many it has.
const maxCPUs = 1 << 13

const objectNames = "hwthread, core, l1cache, l2cache, l3cache, numa, socket"

func parseLevel(name string) (level hardware.Level, ok bool) {
	switch name {
	case "package":
		return hardware.Socket, true
	case "board", "machine":
		return hardware.Node, true
	}
	return hardware.Level(name), slices.Contains(hardware.Levels, hardware.Level(name))
}

func parseCount(text string, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("%.40q is not a number from 1 to %d", text, most)
	}
	return n, nil
}

// parseNumbers reads "0-2,5".
func parseNumbers(text string) ([]int, error) {
	var all []int
	for part := range strings.SplitSeq(text, ",") {
		numbers, _ := rankset.Parse(part)
		if len(numbers) == 0 || slices.Max(numbers) >= maxCPUs || len(all)+len(numbers) > maxCPUs {
			return nil, fmt.Errorf("%.40q is not a list such as 0-3,8 of numbers below %d", text, maxCPUs)
		}
		all = append(all, numbers...)
	}
	return all, nil
}

// SetCPUSet reads the value of --cpu-set.
func (p *Policy) SetCPUSet(list string) (err error) {
	p.CPUSet, err = parseNumbers(list)
	return err
}

// SetMapping reads the value of --map-by: OBJECT or ppr:N:OBJECT, and then modifiers.
func (p *Policy) SetMapping(text string) error {
	words := strings.Split(text, ":")
	name, modifiers := strings.ToLower(words[0]), words[1:]
	var err error
	switch {
	case name == "" && len(modifiers) > 0, name == "rankfile":
	case name == "ppr" && len(words) < 3:
		err = errors.New("want ppr:N:OBJECT, such as ppr:2:socket")
	case name == "ppr":
		err = p.setPattern(words[1], strings.ToLower(words[2]))
		modifiers = words[3:]
	case strings.Contains(name, "="):
		modifiers = words
	default:
		err = p.setObject(name)
	}
	if err != nil {
		return err
	}
	for _, modifier := range splitModifiers(modifiers) {
		if err := p.setMapModifier(modifier); err != nil {
			return err
		}
	}
	if name == "rankfile" && p.Rankfile == "" {
		return errors.New("want rankfile:file=PATH")
	}
	return nil
}

// splitModifiers also splits at commas, as Open MPI 4 does, except in a list or a path.
func splitModifiers(words []string) []string {
	var modifiers []string
	for _, word := range words {
		lower := strings.ToLower(word)
		if strings.HasPrefix(lower, "pe-list=") || strings.HasPrefix(lower, "file=") {
			modifiers = append(modifiers, word)
		} else {
			modifiers = append(modifiers, strings.Split(word, ",")...)
		}
	}
	return modifiers
}

func (p *Policy) setObject(name string) error {
	level, isLevel := parseLevel(name)
	switch {
	case name == "slot" || name == "node":
		level = ""
	case !isLevel:
		return fmt.Errorf("gompi cannot map by %.40q; want slot, node, %s, ppr:N:OBJECT or rankfile:file=PATH", name, objectNames)
	}
	p.ByNode = name == "node"
	switch {
	case p.PerObject == 0:
		p.MapBy = level
	case level != "" && level != p.MapBy:
		return fmt.Errorf("the job is already mapped by ppr:%d:%s", p.PerObject, p.MapBy)
	}
	return nil
}

func (p *Policy) setPattern(number, name string) error {
	count, err := parseCount(number, MaxRanks)
	level, isLevel := parseLevel(name)
	switch {
	case err != nil:
		return err
	case !isLevel:
		return fmt.Errorf("gompi cannot count ranks for each %.40q; want node, %s", name, objectNames)
	case level == hardware.Node:
		p.PerNode = count
	default:
		p.MapBy, p.PerObject = level, count
	}
	return nil
}

func (p *Policy) setMapModifier(modifier string) (err error) {
	name, value, hasValue := strings.Cut(modifier, "=")
	name = strings.ToLower(name)
	if hasValue {
		name += "="
	}
	switch name {
	case "pe=":
		p.PE, err = parseCount(value, maxCPUs)
	case "pe-list=":
		err = p.SetCPUSet(value)
	case "file=":
		p.Rankfile = value
	case "ordered":
		p.bindInOrder()
	case "span":
		p.Span = true
	case "oversubscribe":
		p.Overload, p.NoOversubscribe = true, false
	case "nooversubscribe":
		p.NoOversubscribe = true
	case "hwtcpus", "corecpus":
		p.ThreadCPUs = name == "hwtcpus"
	case "noinherit": // spawned ranks never inherit the policy
	default:
		err = fmt.Errorf("gompi has no modifier %.40q; want PE=N, SPAN, OVERSUBSCRIBE, NOOVERSUBSCRIBE, HWTCPUS, CORECPUS, PE-LIST=LIST or ORDERED", modifier)
	}
	return err
}

// bindInOrder gives each rank the next CPU of the CPUSet.
func (p *Policy) bindInOrder() { p.PE = max(p.PE, 1) }

// SetRanking reads the value of --rank-by: an Order, or OBJECT[:span|:fill].
func (p *Policy) SetRanking(text string) error {
	text = strings.ToLower(text)
	if order := Order(text); slices.Contains([]Order{OrderSlot, OrderNode, OrderFill, OrderSpan}, order) {
		p.RankBy, p.RankLevel = order, ""
		return nil
	}
	name, modifier, _ := strings.Cut(text, ":")
	level, isLevel := parseLevel(name)
	order, isOrder := map[string]Order{"": OrderObject, "span": OrderSpan, "fill": OrderFill}[modifier]
	if !isLevel || !isOrder {
		return fmt.Errorf("want slot, node, fill, span, or one of %s, which :span or :fill may follow", objectNames)
	}
	p.RankBy, p.RankLevel = order, level
	return nil
}

// SetBinding reads the value of --bind-to: OBJECT, and then modifiers or MPICH's count.
func (p *Policy) SetBinding(text string) error {
	words := strings.Split(strings.ToLower(text), ":")
	level, isLevel := parseLevel(words[0])
	switch name := words[0]; {
	case name == "cpu-list" || name == "cpulist":
		level = "" // as --cpu-set alone binds
	case !isLevel && level != Unbound:
		return fmt.Errorf("gompi cannot bind to %.40q; want one of none, %s", name, objectNames)
	}
	p.BindTo, p.Width = level, 0
	for _, modifier := range splitModifiers(words[1:]) {
		if err := p.setBindModifier(modifier); err != nil {
			return err
		}
	}
	return nil
}

func (p *Policy) setBindModifier(modifier string) (err error) {
	switch modifier {
	case "overload-allowed", "overload":
		p.Overload, p.NoOverload = true, false
	case "no-overload":
		p.NoOverload = true
	case "if-supported":
		p.IfSupported = true
	case "ordered":
		p.bindInOrder()
	case "report":
		p.ReportBindings = true
	default:
		p.Width, err = parseCount(modifier, maxCPUs)
		if err != nil {
			return fmt.Errorf("gompi has no modifier %.40q; want a count, overload-allowed, no-overload or if-supported", modifier)
		}
	}
	return nil
}
