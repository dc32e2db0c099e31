package tfwrite

import (
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// The chart that a [Guard] renders has no templates, and lies in the module.
const (
	GuardChartDir = "kube-cred-guard"
	GuardChart    = "# An empty chart, which a helm_template renders to check that the cluster can be read.\napiVersion: v2\nname: kube-cred-guard\nversion: 1.0.0\n"
)

const guardComment = "# Fails the plan if the cluster cannot be read. The helm provider would\n# take that to mean that its releases are gone.\n"

// Guard is a data source that reads the cluster through a helm provider itself,
// so it needs no other provider and no second copy of the settings.
type Guard struct {
	Name string
	// Provider is empty for the default one.
	Provider string
	// When is unset, or else the condition without which there is no cluster.
	When tfconfig.Expr
	// Host, if set, puts the read off while the cluster's address is unknown.
	Host tfconfig.Expr
	// HostInLocal is for a resource's attribute. Named directly, it would put the
	// read off for any change to that resource.
	HostInLocal bool
	DependsOn   []string
}

// Block writes it.
func (g Guard) Block() string {
	var first, rest, locals string
	if g.When.IsSet() {
		first += "count = " + g.When.Condition() + " ? 1 : 0\n"
	}
	if g.Provider != "" {
		first += "provider = " + g.Provider + "\n"
	}
	if first != "" {
		first += "\n"
	}
	if host := g.Host.Source(); host != "" {
		if g.HostInLocal {
			locals = "\n\nlocals {\n" + g.Name + "_host = " + host + "\n}"
			host = "local." + g.Name + "_host"
		}
		rest = "\n# Waits for a cluster that is yet to be created.\ndescription = " + host + "\n"
	}
	if len(g.DependsOn) > 0 {
		rest += "\ndepends_on = [" + strings.Join(g.DependsOn, ", ") + "]\n"
	}
	return Format(guardComment + `data "helm_template" ` + quote(g.Name) + " {\n" + first +
		"name = \"guard\"\nchart = \"${path.module}/" + GuardChartDir + "\"\nvalidate = true\n" + rest + "}" + locals)
}

// VersionGuard does a [Guard]'s job through a kubernetes provider with the same
// settings, for blocks that are pasted or generated and so can bring no chart.
func VersionGuard(name, alias string) string {
	if alias == "" {
		return guardComment + `data "kubernetes_server_version" ` + quote(name) + " {}"
	}
	return Format(guardComment + `data "kubernetes_server_version" ` + quote(alias+"_"+name) + " {\nprovider = kubernetes." + alias + "\n}")
}
