package migrate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// throughGateway points the block at the gateway, and has the call say where
// the cluster is.
func (p *planner) throughGateway(r *rewrite) error {
	host, ca := r.connection.Get("host"), r.connection.Get("cluster_ca_certificate")
	// An endpoint that leads to no block is passed on as it is.
	cluster := rules.Cluster{Credential: r.from, Exec: r.exec}
	cluster.Host, _ = host.Trace("")
	cluster.CA, _ = ca.Trace("")
	hostValue, hostWhen := host.Optional()
	switch insecure := r.connection.Get("insecure"); {
	case r.exec != nil && len(r.credential()) > 0:
		kept := r.credential()[0]
		return kept.At.Remarkf("its %s may win over the exec block, and the gateway takes no other credential", kept.Name).WithFix("keep one of the two")
	case !host.IsSet():
		return r.provider.At.Remarkf("it has no host to tell the gateway of")
	case insecure.IsSet() && !insecure.Is("false"):
		return insecure.At.Remarkf("it does not verify the cluster, which the gateway always does").WithFix("give cluster_ca_certificate in its place")
	case !hostWhen.Or(cluster.Host.When).Same(r.when):
		return host.At.Remarkf("its host and its credential are there on different conditions")
	}
	if err := r.locate(cluster, hostValue, ca); err != nil {
		return err
	}
	r.call.Carry("tls-server-name", r.connection.Get("tls_server_name"))
	proxy := r.connection.Get("proxy_url")
	if proxy.IsSet() && strings.Contains(proxy.Follow().Source(), "@") {
		return proxy.At.Remarkf("its proxy_url may hold a password, which no argument may").WithFix("set the variable HTTPS_PROXY in its place")
	}
	r.call.Carry("proxy-url", proxy)
	r.call.Add("gateway-port", tfconfig.String(strconv.Itoa(p.Gateway.Port)))
	r.call.Flags = append(r.call.Flags, tfconfig.Flag{Name: "gateway-path"})
	p.addSettings(r.call)
	r.changes.remove("cluster_ca_certificate", "insecure", "tls_server_name", "proxy_url")
	address, trust := p.Gateway.Endpoint(p.clusterPath(r))
	for _, setting := range []tfconfig.Setting{address, trust} {
		r.changes.setWhen(r.when, setting.Name, setting.Value.Source())
	}
	return nil
}

// addSettings gives the call the gateway settings that it lacks, and reports
// whether there were any. A new version or schema replaces the old one.
func (p *planner) addSettings(call *tfconfig.Call) (added bool) {
	for _, setting := range p.Gateway.SettingArgs() {
		name, value := setting[0], setting[1]
		if slices.ContainsFunc(call.Flags, func(flag tfconfig.Flag) bool { return flag.Name == name && flag.Value.Is(value) }) {
			continue
		}
		if pins := []string{"kubernetes-version", "schema"}; slices.Contains(pins, name) {
			call.Drop(pins...)
		}
		call.Add(name, tfconfig.String(value))
		added = true
	}
	return added
}

// checkSameGateway tells of a port or trust that was asked for, and that a block
// at the gateway does not get.
func (p *planner) checkSameGateway(r *rewrite) {
	if p.Gateway == nil || r.installer != "" {
		return
	}
	if p.Gateway.Port != tfwrite.DefaultGatewayPort && !strings.Contains(r.connection.Get("host").Follow().Source(), p.Gateway.Address()) {
		p.caveat(r.provider.At.Remarkf("%s uses the gateway already, and keeps its port", r.provider.Address).WithFix("change the port in both host and --gateway-port"))
	}
	if p.Gateway.Insecure && !r.connection.Get("insecure").IsSet() {
		p.caveat(r.provider.At.Remarkf("%s uses the gateway already, and keeps its CA", r.provider.Address).WithFix("write insecure = true in place of cluster_ca_certificate"))
	}
}

func (r *rewrite) locate(cluster rules.Cluster, host, ca tfconfig.Expr) error {
	if _, given := r.call.Flag("server"); !given && r.source.Locate != nil {
		if found, err := r.source.Locate(r.call, cluster); found || err != nil {
			return err
		}
	}
	r.call.Drop("server", "certificate-authority", "certificate-authority-data")
	r.call.Add("server", host)
	if value, when := ca.Optional(); when.Same(r.when) {
		ca = value
	}
	if path, ok := ca.Argument("file"); ok {
		r.call.Add("certificate-authority", path)
	} else if encoded, ok := ca.Argument("base64decode"); ok {
		r.call.Add("certificate-authority-data", encoded)
	} else {
		r.call.Carry("certificate-authority-data", ca)
	}
	if made := tfconfig.Prerequisites(host, ca); len(made) > 0 {
		r.call.Caveats = append(r.call.Caveats, r.provider.At.Remarkf("its args name an endpoint that may be unknown until %s exists, and the gateway cannot plan before then", made[0]).
			WithFix("name the cluster with its source's own flags in place of --server"))
	}
	return nil
}
