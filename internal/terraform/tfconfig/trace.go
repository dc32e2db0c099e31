package tfconfig

import (
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Origin is where a value comes from.
type Origin struct {
	Instance
	// Path is what is read of the instance, and done to it.
	Path Path
	// When is unset, or else the condition without which the value is empty.
	When Expr
	// ElseBlank says that it is then "", and not null.
	ElseBlank bool
}

// trail is the state of a trace.
type trail struct {
	path Path
	when Expr
	// lenient says that an instance which is not there gives an empty value.
	lenient bool
	blank   bool
}

// fallsBackOn notes the values that stand in for an absent one.
func (t *trail) fallsBackOn(values ...Expr) {
	t.blank = t.blank || slices.ContainsFunc(values, func(e Expr) bool { return e.Is("") })
}

// Trace follows a string to the data source, resource or module that it is read
// from. It sees through the usual ways of allowing for a count of 0, and through
// a leading https://. what names the value in the error.
func (e Expr) Trace(what string) (Origin, error) { return e.trace(trail{}, what) }

func (e Expr) trace(t trail, what string) (Origin, error) {
	for range maxHops {
		var err error
		if e, t.path, err = e.follow(t.path); err != nil {
			return Origin{}, err
		}
		if reference, ok := e.node.(*hclsyntax.ScopeTraversalExpr); ok {
			return t.arrive(e, reference, what)
		}
		inner, ok := t.unwrap(e)
		if !ok {
			break
		}
		e = inner
	}
	return Origin{}, e.At.Remarkf("%s is %s", what, e.describe())
}

func (t *trail) unwrap(e Expr) (Expr, bool) {
	switch node := e.node.(type) {
	case *hclsyntax.ConditionalExpr:
		value, when := e.Optional()
		t.when = Both(t.when, when)
		t.fallsBackOn(e.part(node.TrueResult), e.part(node.FalseResult))
		return value, when.IsSet()
	case *hclsyntax.TemplateExpr:
		return e.CutPrefix("https://")
	case *hclsyntax.SplatExpr:
		base, each, err := e.part(node.Each).follow(nil)
		if _, plain := base.node.(*hclsyntax.AnonSymbolExpr); err != nil || !plain || len(t.path) == 0 || t.path[0].Function != "" {
			return e, false
		}
		t.path = slices.Concat(t.path[:1], each, t.path[1:])
		return e.part(node.Source), true
	case *hclsyntax.FunctionCallExpr:
		if len(node.Args) > 0 && !node.ExpandFinal {
			args := make([]Expr, len(node.Args))
			for i, arg := range node.Args {
				args[i] = e.part(arg)
			}
			return t.unwrapCall(node.Name, args)
		}
	}
	return e, false
}

func (t *trail) unwrapCall(name string, args []Expr) (Expr, bool) {
	first := Step{Key: args[0].parse("0")}
	prepend := func(step Step) { t.path = append(Path{step}, t.path...) }
	switch n := len(args); {
	case n == 1 && slices.Contains([]string{"sensitive", "nonsensitive", "tostring", "trimspace", "chomp"}, name):
	case n == 1 && name == "one":
		prepend(first)
		t.lenient = true
	case n == 1:
		prepend(Step{Function: name})
	case n == 2 && name == "format" && args[0].Is("https://%s"):
		return args[1], true
	case n == 2 && name == "join":
		prepend(first)
		t.lenient, t.blank = true, true
		return args[1], args[0].Is("")
	case n == 2 && name == "element":
		prepend(first)
		return args[0], args[1].Is("0")
	case name == "lookup" && (n == 2 || n == 3 && args[2].IsEmpty()):
		prepend(Step{Key: args[1]})
	case name == "try":
		t.lenient = true
		t.fallsBackOn(args[1:]...)
		return args[0], allEmpty(args[1:])
	case n == 2 && (name == "concat" || name == "coalescelist"):
		padding, ok := args[1].List()
		t.lenient = true
		t.fallsBackOn(padding...)
		return args[0], ok && allEmpty(padding) && len(t.path) > 0 && t.path[0].Key.Is("0")
	default:
		return args[0], false
	}
	return args[0], true
}

func allEmpty(exprs []Expr) bool {
	return !slices.ContainsFunc(exprs, func(e Expr) bool { return !e.IsEmpty() })
}

func (t *trail) arrive(e Expr, reference *hclsyntax.ScopeTraversalExpr, what string) (Origin, error) {
	address, rest := addressIn(reference.Traversal)
	if address.Kind == "" || address.Kind == Variable || address.Type == "each" {
		return Origin{}, e.At.Remarkf("%s is %s", what, e.describe())
	}
	block, err := e.definition(address)
	if err != nil {
		return Origin{}, err
	}
	body, err := block.Body()
	if err != nil {
		return Origin{}, err
	}
	origin := Origin{Instance: Instance{Block: block}, Path: append(e.pathOf(rest), t.path...), When: t.when, ElseBlank: t.blank}
	count, forEach := body.Get("count"), body.Get("for_each")
	switch indexed := len(origin.Path) > 0 && origin.Path[0].Function == ""; {
	case !count.IsSet() && !forEach.IsSet():
		if indexed && origin.Path[0].Key.Is("0") { // a splat makes a list of a single block
			origin.Path = origin.Path[1:]
		}
		return origin, nil
	case !indexed:
		return Origin{}, e.At.Remarkf("%s is computed from every instance of %s", what, address)
	}
	origin.Key, origin.Path = origin.Path[0].Key, origin.Path[1:]
	switch {
	case t.lenient && count.IsSet():
		origin.When = Both(origin.When, exists(origin.Key, count))
	case t.lenient:
		return Origin{}, e.At.Remarkf("%s is empty where %s lacks the key, and for_each does not show when that is", what, address).WithFix("read it without try()")
	}
	return origin, nil
}

// exists returns the condition that a block with this count has the index.
func exists(index, count Expr) Expr {
	if !index.Is("0") {
		return Compose("%s > %s", count, index)
	}
	count = count.Follow()
	if choice, ok := count.node.(*hclsyntax.ConditionalExpr); ok {
		condition, yes, no := count.part(choice.Condition), count.part(choice.TrueResult), count.part(choice.FalseResult)
		if yes.Is("1") && no.Is("0") {
			return condition
		} else if yes.Is("0") && no.Is("1") {
			return Not(condition)
		}
	}
	if count.Is("1") {
		return Expr{}
	}
	return Compose("%s > 0", count)
}
