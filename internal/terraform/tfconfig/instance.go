package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Instance is one instance of a data source, resource or module.
type Instance struct {
	Block
	// Key is set if the block has count or for_each.
	Key Expr
}

// Same reports whether both are certainly one instance.
func (i Instance) Same(other Instance) bool {
	return i.Address == other.Address && i.Key.Same(other.Key)
}

// Attribute returns a reference to one of the instance's attributes.
func (i Instance) Attribute(name string) Expr {
	source := i.String()
	if i.Key.IsSet() {
		source += "[" + i.Key.Source() + "]"
	}
	return Expr{At: i.At, scope: i.scope}.parse(source + "." + name)
}

// Settings returns the block's body as this instance has it, in expressions
// that hold outside the block.
func (i Instance) Settings() (Body, error) {
	body, err := i.Body()
	if err != nil || !i.Key.IsSet() {
		return body, err
	}
	names := bindings{"count.index": i.Key, "each.key": i.Key}
	if collection := body.Get("for_each"); collection.IsSet() {
		value, known := collection.valueAt(i.Key)
		if known {
			names["each.value"] = value
		} else if strings.Contains(string(i.syntax.Range().SliceBytes(i.File.Text)), "each.value") {
			return Body{}, collection.At.Remarkf("each.value of %s depends on whether this is a set or a map", i.Address).
				WithFix("wrap it in toset() or tomap(), or give its variable a type")
		}
	}
	return i.scope.body(i.File, i.syntax, names), nil
}

// valueAt returns each.value for a key of this for_each.
func (e Expr) valueAt(key Expr) (Expr, bool) {
	kind, followed := "", e.Follow()
	switch node := followed.node.(type) {
	case *hclsyntax.ObjectConsExpr, *hclsyntax.ForExpr:
		kind = "map"
	case *hclsyntax.FunctionCallExpr:
		kind = map[string]string{"toset": "set", "tomap": "map", "merge": "map", "zipmap": "map"}[node.Name]
	case *hclsyntax.ScopeTraversalExpr:
		address, rest := addressIn(node.Traversal)
		if len(rest) > 0 {
			break
		}
		kind = "map" // a block with for_each
		if address.Kind == Variable {
			declared, _ := followed.variableSetting(address, "type")
			kind, _, _ = strings.Cut(declared.Source(), "(")
		}
	}
	if kind == "set" {
		return key, true
	}
	return Compose("%s[%s]", e, key), kind == "map" || kind == "object"
}

// ProviderConfig is the provider block that an instance is read with.
type ProviderConfig struct {
	// Body is empty if only the environment configures the provider.
	Body
	// Caveats are to be passed on with whatever rests on it.
	Caveats []*Remark
}

// Provider returns the configuration of the instance's provider, which must be
// of one of the types. A module is asked for the first of them.
func (i Instance) Provider(types ...string) (ProviderConfig, error) {
	address, err := i.ProviderAddress(types[0])
	if err != nil {
		return ProviderConfig{}, err
	}
	if actual := i.scope.providerType(address.Type); !slices.Contains(types, actual) {
		return ProviderConfig{}, i.At.Remarkf("%s is read with the provider %s, not %s", i.Address, actual, types[0])
	}
	block, found, err := i.scope.lookUp(address)
	config := ProviderConfig{Body: Body{At: i.At}}
	if found {
		config.Body, err = block.Body()
	}
	isRoot, isBlank := i.scope.module.IsRoot, !slices.ContainsFunc(config.Items, func(item Item) bool { return item.Name != "alias" && item.Name != "version" })
	switch {
	case err != nil:
		return ProviderConfig{}, err
	case address.Name != "" && (!found || isBlank && !isRoot):
		return ProviderConfig{}, i.At.Remarkf("%s is read with %s, which a parent module configures", i.Address, address).
			WithFix("move the provider blocks to the root module")
	case !found && i.scope.module.IsChild:
		return ProviderConfig{}, i.At.Remarkf("there is no %s block, so the module that calls this one decides whose identity %s has", address, i.Address).
			WithFix("move the provider blocks to the root module; if no caller configures that provider, migrate this directory alone with --root")
	case !found && !isRoot:
		return ProviderConfig{}, i.At.Remarkf("there is no %s block, so a parent module or a wrapper may decide whose identity %s has", address, i.Address).
			WithFix("if you run Terraform in this directory, add --root; otherwise move the provider blocks to the root module")
	case isBlank && !isRoot:
		config.Caveats = append(config.Caveats, block.At.Remarkf("%s is empty, so kube-cred takes its identity from the environment too", address).
			WithFix("if a parent module passes in a provider of its own, add that one's settings to args"))
	}
	return config, nil
}

// ProviderAddress returns the provider that the instance names, or else the implied one.
func (i Instance) ProviderAddress(implied string) (Address, error) {
	body, err := i.Body()
	if err != nil {
		return Address{}, err
	}
	named := body.Get("provider")
	if passed := body.Get("providers"); i.Kind == ModuleUse && passed.IsSet() {
		object, _ := passed.Object()
		if named = object.Get(implied); !named.IsSet() {
			return Address{}, passed.At.Remarkf("%s is not given a default %s provider", i.Address, implied)
		}
	}
	if !named.IsSet() {
		return Address{Kind: Provider, Type: implied}, nil
	}
	if quoted, ok := named.Literal(); ok { // as before Terraform 0.12
		named = named.parse(quoted)
	}
	reference, problems := hcl.AbsTraversalForExpr(named.node)
	if problems.HasErrors() || len(reference) > 2 {
		return Address{}, named.At.Remarkf("%s picks one of several instances of its provider", i.Address)
	}
	address := Address{Kind: Provider, Type: reference.RootName()}
	if alias, ok := reference[len(reference)-1].(hcl.TraverseAttr); ok {
		address.Name = alias.Name
	}
	return address, nil
}
