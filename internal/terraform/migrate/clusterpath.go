package migrate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// clusterPath returns a path for the gateway's address that differs wherever the
// call may mean another cluster: in another module, workspace or set of variables.
func (p *planner) clusterPath(r *rewrite) tfconfig.Expr {
	var fixed []string
	var values []tfconfig.Expr
	add := func(name string, value, when tfconfig.Expr) {
		text, isConstant := value.Constant()
		if fixed = append(fixed, name, text); !value.IsSet() || isConstant && !when.IsSet() {
			return
		}
		if when.IsSet() {
			value = tfconfig.Compose("%s ? %s : null", when, value)
		}
		if !slices.ContainsFunc(values, value.Same) {
			values = append(values, value)
		}
	}
	for _, word := range r.call.Words {
		add("", word, tfconfig.Expr{})
	}
	// A named target, like a relative path, means what its directory makes of it.
	local := r.source.Name == ""
	flags := p.ownFlags()
	for _, given := range r.call.Flags {
		flag := flags.Lookup(given.Name)
		if flag == nil || given.Name != "server" && sources.Annotated(flag, sources.AnnotationNotForExec) || strings.HasPrefix(given.Name, "gateway-") {
			continue
		}
		add(given.Name, given.Value, given.When)
		local = local || sources.Annotated(flag, sources.AnnotationPath)
	}
	for _, variable := range r.env() {
		if !sources.NamedLikeSecret(variable.Name) {
			add(variable.Name, variable.Value, tfconfig.Expr{})
		}
	}
	if local {
		values = append(values, tfconfig.Compose("abspath(path.root)"))
	}
	return tfwrite.ClusterPath(cmp.Or(r.source.Name, "target"), fixed, values)
}

// env returns the variables that the block will set, as far as they can be read.
func (r *rewrite) env() []tfconfig.Setting {
	variables := slices.Clone(r.call.Env)
	if r.exec != nil {
		env, _ := tfconfig.Program{Exec: *r.exec}.Env()
		for _, item := range env.Items {
			variables = append(variables, tfconfig.Setting{Name: item.Name, Value: item.Value})
		}
	}
	return variables
}

// addClusterPath gives a path to a block that an earlier release pointed at the
// gateway, and reports whether it did.
func (p *planner) addClusterPath(r *rewrite) bool {
	host := r.connection.Get("host")
	address, when := host.Optional()
	if _, has := r.call.Flag("gateway-path"); has || !host.IsSet() || strings.Contains(address.Follow().Source(), api.GatewayPathPrefix) {
		return false
	}
	if text, ok := address.Literal(); ok {
		address = tfconfig.String(strings.TrimRight(text, "/"))
	}
	r.changes.setWhen(when, "host", tfconfig.Join(address, p.clusterPath(r)).Source())
	port := slices.IndexFunc(r.call.Flags, func(flag tfconfig.Flag) bool { return flag.Name == "gateway-port" })
	r.call.Flags = slices.Insert(r.call.Flags, port+1, tfconfig.Flag{Name: "gateway-path", When: r.call.Flags[port].When})
	return true
}
