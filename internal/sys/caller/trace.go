package caller

import (
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sys"
)

type probeKind uint8

const (
	probeVariable probeKind = iota
	probeHelperEnv
	probeDirectory
	probeExists
	probeProgram
)

// probe is one question about a caller, with the answer that it got.
type probe struct {
	kind   probeKind
	name   string
	answer string
}

type fileProbe struct {
	path  string
	stamp sys.Stamp
}

// Trace is everything that was looked up through a [Caller].
type Trace struct {
	probes    []probe
	files     []fileProbe
	unsettled bool
}

// Trace returns what has been looked up so far.
func (c *Caller) Trace() Trace { return c.trace }

// Variables returns the names of those that were looked up one by one.
func (t Trace) Variables() (names []string) {
	for _, p := range t.probes {
		if p.kind == probeVariable {
			names = append(names, p.name)
		}
	}
	return names
}

// HoldsFor reports whether every lookup would give c the same result now.
func (t Trace) HoldsFor(c *Caller) bool {
	if t.unsettled {
		return false
	}
	for _, p := range t.probes {
		if c.answer(p) != p.answer {
			return false
		}
	}
	return t.FilesUntouched()
}

// FilesUntouched reports whether no file that was read has been written since,
// even back to its old content.
func (t Trace) FilesUntouched() bool {
	return !slices.ContainsFunc(t.files, func(f fileProbe) bool { return sys.StampOf(f.path) != f.stamp })
}

// SameCaller reports whether two traces differ in file contents at most.
func (t Trace) SameCaller(other Trace) bool { return slices.Equal(t.probes, other.probes) }

func (c *Caller) note(p probe) string {
	p.answer = c.answer(p)
	if !slices.Contains(c.trace.probes, p) {
		// Cloned, so that a trace does not keep the whole environment alive.
		c.trace.probes = append(c.trace.probes, probe{p.kind, p.name, strings.Clone(p.answer)})
	}
	return p.answer
}

// noteFile must come before the read, so that a write between the two shows.
func (c *Caller) noteFile(path string) {
	stamp := sys.StampOf(path)
	if !stamp.Settled() {
		c.trace.unsettled = true
	}
	if file := (fileProbe{path, stamp}); !slices.Contains(c.trace.files, file) {
		c.trace.files = append(c.trace.files, file)
	}
}

func (c *Caller) answer(p probe) string {
	switch p.kind {
	case probeVariable:
		return canonical(c.pair(p.name))
	case probeHelperEnv:
		return c.helperEnv(splitPairs(p.name))
	case probeDirectory:
		return c.dir
	case probeExists:
		if exists(p.name) {
			return p.name
		}
	case probeProgram:
		return c.findProgram(p.name)
	}
	return ""
}
