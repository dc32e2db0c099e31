// Package tfconfig reads a Terraform module as text, with no state, variables
// or providers. It follows an expression to where its value comes from, and
// answers with a [Remark] wherever the text alone does not settle that.
package tfconfig

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Pos is a line of one of the module's files.
type Pos struct {
	File string
	Line int
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Remark is something to tell the module's author. It names settings and never
// quotes their values, which may be secrets.
type Remark struct {
	At   Pos
	Text string
	// Fix is empty if there is nothing to advise.
	Fix string
}

// Remarkf returns a remark about this line.
func (p Pos) Remarkf(format string, args ...any) *Remark {
	return &Remark{At: p, Text: fmt.Sprintf(format, args...)}
}

// WithFix adds the advice, and returns the same remark.
func (r *Remark) WithFix(fix string) *Remark {
	r.Fix = fix
	return r
}

func (r *Remark) Error() string { return r.At.String() + ": " + r.Text }

// ComparePaths gives the same order on every system, whatever its separator.
func ComparePaths(a, b string) int { return strings.Compare(filepath.ToSlash(a), filepath.ToSlash(b)) }
