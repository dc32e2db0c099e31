package tfconfig

import (
	"slices"
)

// Call is a call of kube-cred whose arguments are expressions.
type Call struct {
	// Words come first: a source's name, or get and a target's.
	Words []Expr
	Flags []Flag
	Env   []Setting
	// Caveats are what its author should know of it.
	Caveats []*Remark
}

// Flag is one use of a flag.
type Flag struct {
	// Name lacks the dashes.
	Name string
	// Value is unset for a switch.
	Value Expr
	// When is unset, or else the condition without which the flag is left out.
	When Expr
	// Joined says that the value must follow an =, as a switch's does.
	Joined bool
}

// Setting is a name with its value.
type Setting struct {
	Name  string
	Value Expr
}

// NewCall starts a call of the source.
func NewCall(source string) *Call { return &Call{Words: []Expr{String(source)}} }

// Add adds a flag that is always given, unless its value is unset.
func (c *Call) Add(name string, value Expr) { c.AddWhen(Expr{}, name, value) }

// AddWhen is [Call.Add] for a flag that is given on a condition.
func (c *Call) AddWhen(when Expr, name string, value Expr) {
	if value.IsSet() {
		c.Flags = append(c.Flags, Flag{Name: name, Value: value, When: when})
	}
}

// Carry adds a flag for a provider's optional setting, for which null and ""
// mean that the environment decides.
func (c *Call) Carry(name string, value Expr) { c.CarryWhen(Expr{}, name, value) }

// CarryWhen is [Call.Carry] for a setting that is there on a condition.
func (c *Call) CarryWhen(when Expr, name string, value Expr) {
	if !value.IsSet() {
		return
	}
	value, chosen := value.Optional()
	c.AddWhen(Both(Both(when, chosen), value.Given()), name, value)
}

// CarryEnv sets a variable for a provider's optional setting that has no flag.
func (c *Call) CarryEnv(name string, value Expr) error {
	if !value.IsSet() {
		return nil
	}
	if value.MayBeEmpty() {
		return value.At.Remarkf("this setting may be empty, and would then hide the caller's %s", name).
			WithFix("give it a value that is never empty, or set the variable " + name + " in its place")
	}
	c.Env = append(c.Env, Setting{name, value})
	return nil
}

// Flag returns the last use of a flag.
func (c *Call) Flag(name string) (Flag, bool) {
	for _, flag := range slices.Backward(c.Flags) {
		if flag.Name == name {
			return flag, true
		}
	}
	return Flag{}, false
}

// Drop removes every use of the flags.
func (c *Call) Drop(names ...string) {
	c.Flags = slices.DeleteFunc(c.Flags, func(flag Flag) bool { return slices.Contains(names, flag.Name) })
}

// Exprs returns every expression in the call.
func (c *Call) Exprs() []Expr {
	exprs := slices.Clone(c.Words)
	for _, flag := range c.Flags {
		exprs = append(exprs, flag.Value, flag.When)
	}
	for _, variable := range c.Env {
		exprs = append(exprs, variable.Value)
	}
	return exprs
}
