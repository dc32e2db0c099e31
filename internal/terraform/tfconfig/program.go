package tfconfig

import (
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/spf13/pflag"
)

// maxArgParts bounds the lists and words that args may be made of.
const maxArgParts = 500

// Program is what an exec block runs.
type Program struct {
	// Name lacks the directory and .exe.
	Name string
	// InModule says that it is not on PATH or at a fixed place, but the module's own.
	InModule bool
	Exec     Body
}

// ProgramOf reads an exec block's command.
func ProgramOf(exec Body) (Program, error) {
	command := exec.Get("command")
	text, ok := command.Constant()
	inModule := !ok || strings.Contains(text, "/") && !path.IsAbs(text)
	if pieces := command.Follow().Pieces(); !ok && len(pieces) > 1 { // such as "${path.module}/bin/aws"
		text, ok = pieces[len(pieces)-1].Literal()
		ok = ok && strings.Contains(text, "/")
	}
	if !ok {
		return Program{}, exec.At.Remarkf("the command that it runs is %s", command.Follow().describe())
	}
	return Program{programName(text), inModule, exec}, nil
}

// programName is the same on every system. A Windows program's ignores case.
func programName(command string) string {
	name := path.Base(strings.ReplaceAll(command, `\`, "/"))
	for _, ending := range []string{".exe", ".cmd", ".bat"} {
		if bare, isForWindows := strings.CutSuffix(strings.ToLower(name), ending); isForWindows {
			return bare
		}
	}
	return name
}

// Env returns the variables that the block sets.
func (p Program) Env() (Body, error) {
	env, _, err := p.Exec.Nested("env")
	if err == nil && env.When.IsSet() {
		err = env.At.Remarkf("env is set only on a condition").WithFix("write it out as an object")
	}
	return env, err
}

// word is one of args, which is there when its condition holds.
type word struct{ value, when Expr }

// Args reads the arguments as the program would. lookUp returns the flag that a
// word such as --region or -r names, or nil.
func (p Program) Args(lookUp func(written string) *pflag.Flag) (*Call, error) {
	budget := maxArgParts
	words, err := flatten(p.Exec.Get("args"), Expr{}, &budget)
	call := new(Call)
	for ; err == nil && len(words) > 0; words = words[1:] {
		w := words[0]
		head, rest := w.value.Follow().head()
		if !strings.HasPrefix(head, "-") {
			if w.when.IsSet() {
				return nil, w.value.At.Remarkf("an argument that is not a flag is given only on a condition")
			}
			call.Words = append(call.Words, w.value)
			continue
		}
		written, _, joined := strings.Cut(head, "=")
		known := lookUp(written)
		if known == nil || !joined && len(rest) > 0 {
			return nil, w.value.At.Remarkf("kube-cred has nothing in place of the flag %.40s of %s", written, p.Name)
		}
		flag := Flag{Name: known.Name, When: w.when, Joined: known.NoOptDefVal != ""}
		switch {
		case joined:
			flag.Value, _ = w.value.Follow().CutPrefix(written + "=")
		case known.NoOptDefVal != "":
		case len(words) < 2 || !words[1].when.Same(w.when):
			return nil, w.value.At.Remarkf("%s is not always followed by its value", written)
		default:
			words = words[1:]
			flag.Value = words[0].value
		}
		call.Flags = append(call.Flags, flag)
	}
	return call, err
}

// flatten spells out a list that is built with concat() and conditions.
func flatten(list, when Expr, budget *int) ([]word, error) {
	items, isList := list.List()
	if *budget -= 1 + len(items); *budget < 0 {
		return nil, list.At.Remarkf("args has more than %d parts", maxArgParts)
	}
	var words []word
	if isList || !list.IsSet() {
		for _, item := range items {
			words = append(words, word{item, when})
		}
		return words, nil
	}
	var parts []word
	list = list.Follow()
	switch node := list.node.(type) {
	case *hclsyntax.ConditionalExpr:
		condition := list.part(node.Condition)
		parts = []word{{list.part(node.TrueResult), Both(when, condition)}, {list.part(node.FalseResult), Both(when, Not(condition))}}
	case *hclsyntax.FunctionCallExpr:
		if (node.Name == "concat" || node.Name == "tolist") && !node.ExpandFinal {
			for _, arg := range node.Args {
				parts = append(parts, word{list.part(arg), when})
			}
		}
	}
	if parts == nil {
		return nil, list.At.Remarkf("args, or a part of it, is %s", list.describe()).WithFix("write the arguments out as a list")
	}
	for _, part := range parts {
		more, err := flatten(part.value, part.when, budget)
		if err != nil {
			return nil, err
		}
		words = append(words, more...)
	}
	return words, nil
}

// HasWords reports whether the arguments that are not flags are just these.
func (c *Call) HasWords(words ...string) bool {
	if len(words) != len(c.Words) {
		return false
	}
	for i, want := range words {
		if !c.Words[i].Is(want) {
			return false
		}
	}
	return true
}
