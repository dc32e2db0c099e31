package tfconfig

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
)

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
	return i.providerAt(address)
}

// GeneratedProvider is a provider block that is not among a module's files.
type GeneratedProvider struct {
	At Pos
	// Type is empty if it may be any.
	Type string
	// Replaces says that it may overwrite or override the module's own.
	Replaces bool
}

func (c ProviderConfig) isBlank() bool {
	return !slices.ContainsFunc(c.Items, func(item Item) bool { return item.Name != "alias" && item.Name != "version" })
}

func (i Instance) providerAt(address Address) (ProviderConfig, error) {
	block, found, err := i.scope.lookUp(address)
	config := ProviderConfig{Body: Body{At: i.At}}
	if found {
		config.Body, err = block.Body()
	}
	isRoot, isBlank := i.scope.module.IsRoot, config.isBlank()
	if err == nil && isBlank {
		err = i.checkFixtures(address)
	}
	generated := slices.IndexFunc(i.scope.module.Generated, func(g GeneratedProvider) bool {
		return (g.Type == "" || g.Type == address.Type) && (g.Replaces || isBlank)
	})
	switch {
	case err != nil:
		return ProviderConfig{}, err
	case generated >= 0:
		return ProviderConfig{}, i.scope.module.Generated[generated].At.Remarkf("Terragrunt may generate the %s here that decides whose identity %s has", address, i.Address).
			WithFix("generate the cluster's providers in the same block; if it never applies to the module, migrate that directory alone with --root")
	case i.Call() != nil && isBlank:
		return i.Call().passed(address, i.scope.providerType(address.Type))
	case address.Name != "" && (!found || isBlank && !isRoot):
		return ProviderConfig{}, i.At.Remarkf("%s is read with %s, which a parent module configures", i.Address, address).
			WithFix("move the provider blocks to the root module")
	case isBlank && i.scope.module.IsChild:
		return ProviderConfig{}, i.At.Remarkf("there is no %s block with settings, so the module that calls this one decides whose identity %s has", address, i.Address).
			WithFix("move the provider blocks to the root module; if no caller configures that provider, migrate this directory alone with --root")
	case !found && !isRoot:
		return ProviderConfig{}, i.At.Remarkf("there is no %s block, so a parent module or a wrapper may decide whose identity %s has", address, i.Address).
			WithFix("if you run Terraform in this directory, add --root; otherwise move the provider blocks to the root module")
	case isBlank && !isRoot:
		config.Caveats = append(config.Caveats, block.At.Remarkf("%s is empty, so kube-cred takes its identity from the environment too", address).
			WithFix("if a parent module passes in a provider of its own, add that one's settings to args"))
	}
	config.Body = config.lifted()
	return config, nil
}

// passed returns the provider that a module block hands to its module under this address.
func (i Instance) passed(address Address, providerType string) (ProviderConfig, error) {
	name := address.Type
	if address.Name != "" {
		name += "." + address.Name
	}
	own, err := i.ProviderAddress(name)
	if err != nil {
		return ProviderConfig{}, err
	}
	// Terraform passes a provider on by its source, whatever each module calls it.
	renamed := slices.ContainsFunc(i.scope.module.Blocks(Provider), func(b Block) bool { return b.ProviderType() == providerType && b.Type != own.Type })
	if renamed || i.scope.providerType(own.Type) != providerType {
		return ProviderConfig{}, i.At.Remarkf("it is not certain which %s provider %s gets", providerType, i.Address)
	}
	return i.providerAt(own)
}

// checkFixtures fails if a test gives the module another identity than it has as a root.
func (i Instance) checkFixtures(address Address) error {
	for _, fixture := range i.scope.module.Fixtures {
		config, err := Instance{Block: fixture}.passed(address, i.scope.providerType(address.Type))
		if _, decides := config.Other("alias", "version", "project", "region", "zone"); err != nil || decides {
			return fixture.At.Remarkf("this test may configure the %s that %s is read with", address, i.Address).WithFix("move that provider block into the module")
		}
	}
	return nil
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
			return Address{}, passed.At.Remarkf("%s is not given the provider %s", i.Address, implied)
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
