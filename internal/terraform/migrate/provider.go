package migrate

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// rewrite is one provider block's migration.
type rewrite struct {
	provider tfconfig.Block
	// connection has the endpoint and credential: the block's own body, or in
	// helm's the kubernetes within it.
	connection tfconfig.Body
	// exec is the exec block whose call is replaced, if the credential is one.
	exec *tfconfig.Body

	source source
	// command is unset for the kube-cred on PATH.
	command tfconfig.Expr
	call    *tfconfig.Call
	// when is unset, or else the condition on which the block has a credential.
	when tfconfig.Expr
	// blank are the credential's settings that are otherwise "", which keeps their KUBE_* variables out.
	blank []string
	// from is zero for an exec block.
	from tfconfig.Instance
	// mayBeEmpty says that on some clusters, from has no credential.
	mayBeEmpty bool
	// atGateway says that the block talks to the gateway already.
	atGateway bool
	// installer is empty unless the block has the provider's form.
	installer tfwrite.Installer
	// hasOwnGuard says that a guard reads through this very provider.
	hasOwnGuard bool

	changes changes
	edit    edit
}

// rewriteProvider returns nil for a block that needs no change.
func (p *planner) rewriteProvider(block tfconfig.Block) (*rewrite, error) {
	r, err := readProvider(block)
	if r == nil {
		return nil, err
	}
	if err = p.readCredential(r); err != nil || r.call == nil {
		return nil, err
	}
	checks := []func(*rewrite) error{p.checkRunsHere, p.checkInstallable, p.checkNotGenerated, checkEditable, p.checkGuardable, p.checkCall}
	moves := p.Gateway != nil && !r.atGateway
	if r.exec == nil || moves { // one exec block ranks as another does
		checks = append(checks, checkNoKubeconfig)
	}
	if moves {
		checks = append(checks, p.throughGateway)
	}
	for _, step := range append(checks, checkMovable, writeExec) {
		if err := step(r); err != nil {
			return nil, err
		}
	}
	r.warnOfLostOrder()
	r.edit = edit{block.File, r.connection.Braces, r.changes.applyTo(r.connection)}
	return r, nil
}

// readProvider returns nil for a block that holds no connection to a cluster.
func readProvider(block tfconfig.Block) (*rewrite, error) {
	if !isHandled(block) {
		return nil, checkUnhandled(block)
	}
	body, err := block.Body()
	if err != nil {
		if bytes.Contains(block.File.Text, []byte(`"token"`)) || bytes.Contains(block.File.Text, []byte(`"exec"`)) {
			return nil, err
		}
		return nil, nil
	}
	if block.ProviderType() != "helm" {
		return &rewrite{provider: block, connection: body}, nil
	}
	connection, found, err := body.Nested("kubernetes")
	if err != nil || !found {
		return nil, err
	}
	return &rewrite{provider: block, connection: connection}, nil
}

func isHandled(provider tfconfig.Block) bool {
	return slices.Contains([]string{"kubernetes", "helm", "kubectl"}, provider.ProviderType())
}

// checkUnhandled names another provider that holds a connection to a cluster, such as flux.
func checkUnhandled(block tfconfig.Block) error {
	if _, err := block.Body(); err != nil {
		return nil //nolint:nilerr // JSON is not followed
	}
	text := string(block.File.Text[block.Span().Start:block.Span().End])
	if !strings.Contains(text, "cluster_ca_certificate") && !strings.Contains(text, "client.authentication.k8s.io") ||
		strings.Contains(text, kubeconfig.Command) || strings.Contains(text, tfwrite.InstallerType) {
		return nil
	}
	return block.At.Remarkf("migrate does not handle the %s provider", block.ProviderType()).
		WithFix("if it takes an exec block, write one by hand: `kube-cred terraform TARGET` prints one")
}

func checkEditable(r *rewrite) error {
	if why := r.provider.File.Frozen; why != "" {
		return r.provider.At.Remarkf("its file is %s", why).WithFix("change it where it comes from, or replace it with a plain copy")
	}
	if body, _ := r.provider.Body(); r.connection.Braces != body.Braces && !body.Holds(r.connection) {
		return r.connection.At.Remarkf("its kubernetes settings are a local, which others may read").WithFix("write the object in the provider block")
	}
	return r.provider.Sole()
}

// checkCall tries the arguments on kube-cred's own parser, if all are known.
func (p *planner) checkCall(r *rewrite) error {
	if !r.call.HasWords(r.source.Name) {
		return nil
	}
	args := []string{r.source.Name}
	for _, flag := range r.call.Flags {
		value, known := flag.Value.Constant()
		switch {
		case flag.When.IsSet() || flag.Value.IsSet() && !known:
			return nil
		case known:
			args = append(args, "--"+flag.Name+"="+value)
		default:
			args = append(args, "--"+flag.Name)
		}
	}
	if err := p.Accepts(args); err != nil {
		return r.provider.At.Remarkf("kube-cred would refuse the call: %v", err)
	}
	return nil
}

// checkNoKubeconfig refuses a block that also loads a kubeconfig. A token in the
// block wins over that file's user, and an exec block does not.
func checkNoKubeconfig(r *rewrite) error {
	const risk = "whose user could win over an exec block"
	item, loads := r.kubeconfigSetting()
	switch {
	case loads && item.Name != "load_config_file":
		return item.At.Remarkf("%s brings in a kubeconfig, %s", item.Name, risk).WithFix("remove it, if host and the CA are all that the block needs")
	case loads || r.client() == tfwrite.Kubectl && !r.connection.Get("load_config_file").IsSet():
		return r.provider.At.Remarkf("it also loads ~/.kube/config, %s", risk).WithFix("set load_config_file = false")
	}
	return nil
}

// checkMovable refuses a heredoc with directives, whose lines cannot be indented.
func checkMovable(r *rewrite) error {
	for _, e := range append(r.call.Exprs(), r.when) {
		if source := e.Source(); strings.Contains(source, "<<") && strings.Contains(source, "\n") {
			return e.At.Remarkf("this heredoc cannot stand in args").WithFix("move it to a local")
		}
	}
	return nil
}

// writeExec changes an exec block in place, which keeps its comments and env.
// Any other credential goes, and a new block comes last.
func writeExec(r *rewrite) error {
	if r.exec != nil && r.connection.Holds(*r.exec) {
		var inner changes
		inner.set("command", r.command.Or(tfconfig.String(kubeconfig.Command)).Source())
		inner.set("args", tfwrite.Args(r.call))
		if r.exec.Get("api_version").Is("client.authentication.k8s.io/v1alpha1") { // which kube-cred does not speak
			inner.set("api_version", tfconfig.String(execcred.V1beta1).Source())
		}
		if env := r.exec.Get("env"); len(r.call.Env) > 0 && env.IsSet() {
			inner.set("env", "merge("+env.Source()+", "+tfwrite.Env(r.call)+")")
		} else if len(r.call.Env) > 0 {
			inner.set("env", tfwrite.Env(r.call))
		}
		r.changes.within("exec", r.exec.Braces, inner.applyTo(*r.exec))
		return nil
	}
	if r.exec != nil { // it is in a local
		env, err := tfconfig.Program{Exec: *r.exec}.Env()
		if err != nil {
			return err
		}
		for _, item := range env.Items {
			r.call.Env = append(r.call.Env, tfconfig.Setting{Name: item.Name, Value: item.Value})
		}
	}
	// v1 would fail in providers that were built before Kubernetes 1.22, and some still are.
	exec := tfwrite.Exec{APIVersion: execcred.V1beta1, Command: r.command, Call: r.call, When: r.when}
	if r.changes.remove("exec"); r.exec == nil {
		for _, name := range credentialSettings() {
			if slices.Contains(r.blank, name) {
				r.changes.set(name, `""`)
			} else {
				r.changes.remove(name)
			}
		}
	}
	if r.changes.last = exec.Block(); r.connection.IsObject {
		r.changes.last = exec.Attribute()
	}
	return nil
}

// warnOfLostOrder names what the provider waited for only through a data source,
// as by its depends_on.
func (r *rewrite) warnOfLostOrder() {
	var before []tfconfig.Expr
	after := append(r.call.Exprs(), r.when)
	for _, item := range r.connection.Items {
		if before = append(before, item.Value); !r.changes.touches(item.Name) || item.Name == "exec" {
			after = append(after, item.Value)
		}
	}
	kept := tfconfig.Prerequisites(after...)
	var lost []string
	for _, address := range tfconfig.Prerequisites(before...) {
		if !slices.Contains(kept, address) {
			lost = append(lost, address.String())
		}
	}
	if len(lost) > 0 {
		r.call.Caveats = append(r.call.Caveats, r.provider.At.Remarkf("%s no longer waits for %s", r.provider.Address, strings.Join(lost, ", ")).
			WithFix("where the order matters, add depends_on to this provider's resources"))
	}
}
