// Package tfwrite writes the Terraform blocks that call kube-cred, laid out as
// `terraform fmt` would.
package tfwrite

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// maxInline is the length from which args gets a line for each flag.
const maxInline = 90

// Exec is an exec block.
type Exec struct {
	APIVersion string
	// Command is unset for the kube-cred on PATH.
	Command tfconfig.Expr
	Call    *tfconfig.Call
	// When is unset, or else the condition without which there is no block.
	When tfconfig.Expr
}

// Block returns it as a nested block.
func (e Exec) Block() string {
	if !e.When.IsSet() {
		return Format("exec {\n" + e.settings() + "}")
	}
	return Format("dynamic \"exec\" {\nfor_each = " + e.When.Condition() + " ? [1] : []\n\ncontent {\n" + e.settings() + "}\n}")
}

// Attribute returns it as an attribute, which the helm provider takes from version 3.
func (e Exec) Attribute() string {
	if !e.When.IsSet() {
		return Format("exec = {\n" + e.settings() + "}")
	}
	return Format("exec = " + e.When.Condition() + " ? {\n" + e.settings() + "} : null")
}

func (e Exec) settings() string {
	text := "api_version = " + quote(e.APIVersion) + "\ncommand = " + e.Command.Or(tfconfig.String(kubeconfig.Command)).Source() + "\nargs = " + Args(e.Call) + "\n"
	if len(e.Call.Env) == 0 {
		return text
	}
	return text + "env = " + Env(e.Call) + "\n"
}

// Env writes a call's variables as an object.
func Env(call *tfconfig.Call) string {
	var text strings.Builder
	for _, variable := range call.Env {
		name := variable.Name
		if !hclsyntax.ValidIdentifier(name) || name == "for" {
			name = quote(name)
		}
		text.WriteString(name + " = " + variable.Value.Source() + "\n")
	}
	if line := strings.TrimSuffix(text.String(), "\n"); len(line) < maxInline/2 && !strings.Contains(line, "\n") {
		return "{ " + line + " }"
	}
	return "{\n" + text.String() + "}"
}

// Format lays text out as `terraform fmt` does.
func Format(text string) string { return string(hclwrite.Format([]byte(text))) }

func quote(text string) string { return tfconfig.String(text).Source() }

// run is flags in a row that are given on one condition.
type run struct {
	when  tfconfig.Expr
	flags []string
}

// Args returns the expression for a call's arguments. It has conditions, and not
// nulls, for flags that may be left out, since a provider refuses a null.
func Args(call *tfconfig.Call) string {
	var words []string
	for _, word := range call.Words {
		words = append(words, word.Source())
	}
	runs := []run{{flags: []string{strings.Join(words, ", ")}}}
	for _, flag := range gathered(call.Flags) {
		if last := &runs[len(runs)-1]; last.when.Same(flag.When) {
			last.flags = append(last.flags, spell(flag))
		} else {
			runs = append(runs, run{flag.When, []string{spell(flag)}})
		}
	}
	if len(runs) == 1 {
		return runs[0].list()
	}
	lists := make([]string, len(runs))
	for i, r := range runs {
		if lists[i] = r.list(); r.when.IsSet() {
			lists[i] = r.when.Condition() + " ? " + lists[i] + " : []"
		}
	}
	return "concat(\n" + strings.Join(lists, ",\n") + ",\n)"
}

// gathered moves the flags that are always given to the front, except past
// another use of the same flag, where the order decides.
func gathered(flags []tfconfig.Flag) []tfconfig.Flag {
	var front, rest []tfconfig.Flag
	for _, flag := range flags {
		if flag.When.IsSet() || slices.ContainsFunc(rest, func(other tfconfig.Flag) bool { return other.Name == flag.Name }) {
			rest = append(rest, flag)
		} else {
			front = append(front, flag)
		}
	}
	return append(front, rest...)
}

func spell(flag tfconfig.Flag) string {
	switch {
	case !flag.Value.IsSet():
		return quote("--" + flag.Name)
	case flag.Joined:
		return joined(flag).Source()
	}
	return quote("--"+flag.Name) + ", " + flag.Value.Source()
}

func joined(flag tfconfig.Flag) tfconfig.Expr {
	return tfconfig.Join(tfconfig.String("--"+flag.Name+"="), flag.Value)
}

func (r run) list() string {
	if inline := strings.Join(r.flags, ", "); len(r.flags) == 1 || len(inline) < maxInline && !strings.Contains(inline, "\n") {
		return "[" + inline + "]"
	}
	return "[\n" + strings.Join(r.flags, ",\n") + ",\n]"
}
