package migrate

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// guard returns the one that a block of helm 3 lacks, if any. That provider
// takes a failed read to mean that a release is gone, and plans on.
func (p *planner) guard(module *tfconfig.Module, r *rewrite) (string, error) {
	if r.client() != tfwrite.Helm3 {
		return "", nil
	}
	hasVersionGuard := false
	for _, block := range module.Blocks(tfconfig.Data) {
		body, _ := block.Body()
		if block.Type == "helm_template" && !block.InCheck && !body.Get("count").Is("0") && strings.Contains(body.Get("chart").Source(), tfwrite.GuardChartDir) && readsWith(block, "helm", r.provider.Address) {
			r.hasOwnGuard = true
		}
		hasVersionGuard = hasVersionGuard || block.Type == "kubernetes_server_version" && isAlwaysRead(block) && readsAs(module, block, r)
	}
	if r.hasOwnGuard {
		p.needChart()
	}
	if r.hasOwnGuard || hasVersionGuard || r.isWatched() {
		return "", nil
	} else if !p.plan.generated && !mayHaveReleases(module) {
		if len(module.Blocks(tfconfig.Resource)) == 0 { // so its files may be copied into modules that have some
			r.note(r.provider.String()+" gets no guard, since there is no release beside it", "run this again wherever its file comes to stand beside one")
		}
		return "", nil
	}
	if err := cmp.Or(p.checkGuardable(r), checkEditable(r)); err != nil {
		return "", err
	}
	if p.plan.generated {
		return p.generatedGuard(module, r)
	}
	r.hasOwnGuard = true
	p.needChart()
	return r.newGuard(module).Block(), nil
}

// isAlwaysRead reports whether every plan reads the data source, and fails if it cannot.
func isAlwaysRead(data tfconfig.Block) bool {
	body, err := data.Body()
	_, isPutOff := body.Other("provider", "lifecycle")
	return err == nil && !isPutOff && !data.InCheck && data.Sole() == nil
}

func readsWith(block tfconfig.Block, implied string, provider tfconfig.Address) bool {
	address, err := tfconfig.Instance{Block: block}.ProviderAddress(implied)
	return err == nil && address == provider
}

// readsAs reports whether a data source's kubernetes provider makes the same call as the block.
func readsAs(module *tfconfig.Module, data tfconfig.Block, r *rewrite) bool {
	return slices.ContainsFunc(r.twins(module), func(twin tfconfig.Block) bool { return readsWith(data, "kubernetes", twin.Address) })
}

// twins returns the kubernetes providers that make the same call as the block.
func (r *rewrite) twins(module *tfconfig.Module) []tfconfig.Block {
	return slices.DeleteFunc(module.Blocks(tfconfig.Provider), func(provider tfconfig.Block) bool {
		other := readOwnProvider(provider)
		return other == nil || provider.Type != "kubernetes" || !other.when.Same(r.when) ||
			!other.exec.Get("args").Same(r.exec.Get("args")) || !other.exec.Get("env").Same(r.exec.Get("env")) ||
			!other.connection.Get("host").Same(r.connection.Get("host"))
	})
}

// mayHaveReleases is false only for a module that calls no other, and whose every file was read.
func mayHaveReleases(module *tfconfig.Module) bool {
	return slices.ContainsFunc(module.Files, func(f *tfconfig.File) bool { return f.Broken != nil }) ||
		slices.ContainsFunc(module.Blocks(tfconfig.Resource, tfconfig.ModuleUse), func(block tfconfig.Block) bool {
			return block.Kind == tfconfig.ModuleUse || block.Type == "helm_release"
		})
}

func (p *planner) checkGuardable(r *rewrite) error {
	if alias := r.provider.Name; alias != "" && !hclsyntax.ValidIdentifier(alias) {
		return r.provider.At.Remarkf("its alias is no name that Terraform accepts")
	}
	needsNone := p.Provider && (p.Gateway != nil || r.atGateway)
	if body, _ := r.provider.Body(); r.client() == tfwrite.Helm3 && body.Get("for_each").IsSet() && !needsNone {
		return r.provider.At.Remarkf("it has for_each, so no one guard can fail the plan where a release cannot be read").
			WithFix("write its exec block and a guard for each instance by hand")
	}
	return nil
}

func (p *planner) needChart() {
	if chart := chartIn(p.plan.Dir); !exists(chart) {
		p.plan.Chart = chart
	}
}

func chartIn(dir string) string { return filepath.Join(dir, tfwrite.GuardChartDir, "Chart.yaml") }

// newGuard returns one that reads nothing while the module has yet to create the cluster.
func (r *rewrite) newGuard(module *tfconfig.Module) tfwrite.Guard {
	g := tfwrite.Guard{Name: "kube_cred_guard"}
	if alias := r.provider.Name; alias != "" {
		g.Name, g.Provider = g.Name+"_"+alias, r.provider.Type+"."+alias
	} else if r.provider.Type != "helm" {
		g.Name, g.Provider = g.Name+"_"+r.provider.Type, r.provider.Type
	}
	for len(module.Definitions(tfconfig.Address{Kind: tfconfig.Data, Type: "helm_template", Name: g.Name}))+
		len(module.Definitions(tfconfig.Address{Kind: tfconfig.Local, Name: g.Name + "_host"})) > 0 {
		g.Name += "_"
	}
	host := r.connection.Get("host")
	origin, _ := host.Trace("") // which is zero for a host that leads to no block
	_, hasHost := host.Optional()
	g.When = tfconfig.Both(r.connection.When, r.when.Or(origin.When).Or(hasHost))
	var awaited []tfconfig.Address
	if _, fixed := host.Constant(); !fixed && !r.atGateway && !tfconfig.IsEphemeral(host) {
		if g.Host = host; isEndpoint(origin) {
			g.HostInLocal, awaited = origin.Kind == tfconfig.Resource, tfconfig.Prerequisites(host)
		}
	}
	var settings []tfconfig.Expr
	for _, item := range slices.Concat(r.connection.Items, r.exec.Items) {
		settings = append(settings, item.Value)
	}
	for _, address := range tfconfig.Prerequisites(settings...) {
		if !slices.Contains(awaited, address) {
			g.DependsOn = append(g.DependsOn, address.String())
		}
	}
	if len(tfconfig.Prerequisites(g.When)) > 0 { // count must be known at plan time
		g.When = tfconfig.Expr{}
	}
	if r.atGateway && len(g.DependsOn) == 0 {
		r.note("the guard of "+r.provider.String()+" needs its cluster to exist", "if the same apply creates it, add it to the depends_on of data.helm_template."+g.Name)
	}
	return g
}

// isEndpoint reports whether the value is a cluster's own address, which nobody
// knows before the cluster exists. A name may be known sooner.
func isEndpoint(origin tfconfig.Origin) bool {
	if len(origin.Path) == 0 {
		return false
	}
	name, _ := origin.Path[len(origin.Path)-1].Key.Literal()
	return strings.HasSuffix(name, "endpoint") || name == "host"
}
