package tfconfig

import (
	"path/filepath"
	"slices"
)

// maxModuleDepth ends the walk through modules that call each other.
const maxModuleDepth = 8

// ThroughOutputs goes on with a trace that ended at a local child module's output.
// The result's expressions hold in the module that the trace began in, once
// [CheckLifted] has passed them.
func (o Origin) ThroughOutputs(what string) (Origin, error) {
	for range maxModuleDepth {
		if o.Kind != ModuleUse || o.LocalSource() == "" || len(o.Path) == 0 {
			return o, nil
		}
		inner, err := o.enter(what)
		if err != nil {
			return Origin{}, err
		}
		o = inner
	}
	return Origin{}, o.At.Remarkf("%s passes through more than %d modules", what, maxModuleDepth)
}

func (o Origin) enter(what string) (Origin, error) {
	child, err := Read(filepath.Join(o.scope.module.Dir(), o.LocalSource()))
	if err != nil {
		return Origin{}, o.At.Remarkf("%s comes from %s, whose directory cannot be read", what, o.Address)
	}
	child.IsRoot, child.call = false, &o.Instance
	path := slices.Clone(o.Path)
	for i, step := range path { // a key of the caller's would mean something else in the child
		if key, isConstant := step.Key.Constant(); isConstant {
			path[i].Key = String(key)
		} else if step.Function == "" {
			return Origin{}, step.Key.At.Remarkf("%s is picked from the outputs of %s by a computed key", what, o.Address)
		}
	}
	name, _ := path[0].Key.Literal()
	block, found, err := scope{child, o.scope.readers}.lookUp(Address{Kind: output, Name: name})
	if err == nil && !found {
		err = o.At.Remarkf("%s has no output %.40q that migrate can read", o.Address, name)
	}
	if err != nil {
		return Origin{}, err
	}
	inner, err := block.outputValue().trace(trail{path: path[1:]}, what)
	if err != nil {
		return Origin{}, err
	}
	inner.When, inner.ElseBlank = Both(o.When, inner.When.lifted()), o.ElseBlank || inner.ElseBlank
	for i, step := range inner.Path {
		inner.Path[i].Key = step.Key.lifted()
	}
	return inner, nil
}

func (b Block) outputValue() Expr {
	body, _ := b.Body() // no output is indexed in JSON
	item, _ := body.Item("value")
	return item.Value.Or(Expr{At: b.At}.parse("null"))
}
