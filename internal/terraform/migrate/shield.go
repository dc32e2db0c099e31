package migrate

import (
	"errors"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// revise calls editsOf for each block that runs kube-cred and has not been left,
// whether this run wrote it or an earlier one did. The two modules have the same
// provider blocks in the same order.
func (p *planner) revise(original, module *tfconfig.Module, editsOf func(*rewrite) ([]edit, error), then func(r *rewrite, was tfconfig.Block, changes bool)) (edits []edit) {
	originals := original.Blocks(tfconfig.Provider)
	for i, block := range module.Blocks(tfconfig.Provider) {
		was := originals[i]
		r := readOwnProvider(block)
		if r == nil || p.isLeft(was) {
			continue
		}
		more, err := editsOf(r)
		if err != nil {
			why := *asRemark(err, block)
			if why.At.File == block.At.File && why.At.Line >= block.At.Line && !errors.Is(err, p.tooOld) { // where earlier edits may have moved it
				why.At = was.At
			}
			p.plan.Left = append(p.plan.Left, Left{Block: was, Why: &why})
			continue
		}
		isMigrated := slices.ContainsFunc(p.plan.Migrated, Left{Block: was}.is)
		if len(more) > 0 && !isMigrated {
			p.plan.Migrated = append(p.plan.Migrated, was)
		}
		edits = append(edits, more...)
		then(r, was, len(more) > 0 || isMigrated)
	}
	return edits
}

// safetyEdits adds what the blocks lack to fail closed, and notes what they then need.
func (p *planner) safetyEdits(original, module *tfconfig.Module) []edit {
	return p.revise(original, module, func(r *rewrite) ([]edit, error) { return p.secure(module, r) }, func(r *rewrite, was tfconfig.Block, changes bool) {
		if !changes {
			p.plan.Done = append(p.plan.Done, was)
			return
		}
		for _, remark := range r.call.Caveats {
			remark.At = was.At
			p.caveat(remark)
		}
		p.plan.NeedsPath = p.plan.NeedsPath || r.installer == ""
		open := []string{r.openVariables()}
		if r.isWatched() {
			open = append(open, "no KUBE_CONFIG_PATHS, under which the kubecred provider gives no gateway port and the plan fails")
		}
		for _, need := range open {
			if need != "" && !slices.Contains(p.plan.Open, need) {
				p.plan.Open = append(p.plan.Open, need)
			}
		}
	})
}

// readOwnProvider returns nil unless the block's exec runs kube-cred.
func readOwnProvider(block tfconfig.Block) *rewrite {
	r, _ := readProvider(block) // rewriteProvider has reported any error
	if r == nil {
		return nil
	}
	exec, found, err := r.connection.Nested("exec")
	if err != nil || !found {
		return nil
	}
	if program, err := programOf(exec); err != nil || program.Name != kubeconfig.Command {
		return nil
	}
	r.exec, r.when, r.call = &exec, exec.When, new(tfconfig.Call)
	r.installer = tfwrite.InstallerOf(exec)
	r.atGateway = strings.Contains(exec.Get("args").Follow().Source(), "--gateway-port")
	return r
}

func (p *planner) secure(module *tfconfig.Module, r *rewrite) (edits []edit, err error) {
	guard, err := p.guard(module, r)
	if err != nil {
		return nil, err
	}
	if r.shield() {
		edits = append(edits, edit{r.provider.File, r.connection.Braces, r.changes.applyTo(r.connection)})
	}
	if guard != "" {
		edits = append(edits, after(r.provider, guard))
	}
	if len(edits) == 0 {
		return nil, nil
	}
	return edits, checkEditable(r)
}

func (r *rewrite) client() tfwrite.Client {
	switch kind := r.provider.ProviderType(); {
	case kind == "kubectl":
		return tfwrite.Kubectl
	case kind == "kubernetes":
		return tfwrite.Kubernetes
	case r.connection.IsObject:
		return tfwrite.Helm3
	}
	return tfwrite.Helm2
}

// shield gives the block the settings that it lacks, and reports whether there were any.
func (r *rewrite) shield() bool {
	shield := tfwrite.ShieldOf(r.client())
	if r.hasOwnGuard {
		shield.Kubeconfig = append(shield.Kubeconfig, tfwrite.RefusedContext())
	}
	if r.isWatched() && r.client() == tfwrite.Helm3 {
		shield.Kubeconfig = append(shield.Kubeconfig, tfwrite.UnguardedShield()...)
	}
	settings := shield.Credentials
	if item, loads := r.kubeconfigSetting(); loads {
		r.note(r.provider.String()+" has "+item.Name+", so a kubeconfig's user can win over its exec block", "remove it, if host and the CA are all that the block needs, and run this again")
	} else {
		settings = append(settings, shield.Kubeconfig...)
		if item, found := r.connection.Item("config_paths"); found && item.Value.IsEmpty() { // even so, it conflicts with config_path
			r.changes.remove(item.Name)
		}
		if !r.connection.Get("host").IsSet() {
			r.note(r.provider.String()+" has no host, and takes none from a kubeconfig any more", "give it host and cluster_ca_certificate, unless KUBE_HOST names the cluster")
		}
	}
	if credential := r.credential(); len(credential) > 0 {
		r.note(r.provider.String()+" keeps its "+credential[0].Name+", which wins over the exec block unless it is empty",
			`remove it if the exec block is enough; where it is null and not "", a KUBE_* variable stands in for it`)
	}
	var added []tfconfig.Setting
	for _, setting := range settings {
		item, found := r.connection.Item(setting.Name)
		if !found {
			added = append(added, tfconfig.Setting{Name: setting.Name, Value: r.whileExecRuns(setting.Value)})
		} else if value := r.fillGap(item.Value, setting.Value); !value.Same(item.Value) {
			r.changes.set(setting.Name, value.Source())
		}
	}
	if len(added) > 0 {
		r.changes.last = tfwrite.ShieldLines(added)
	}
	return len(added)+len(r.changes.values)+len(r.changes.removed) > 0
}

// whileExecRuns leaves the environment its say where the block has no exec.
func (r *rewrite) whileExecRuns(value tfconfig.Expr) tfconfig.Expr {
	if !r.when.IsSet() {
		return value
	}
	return tfconfig.Compose("%s ? %s : null", r.when, value)
}

// fillGap puts the shield's value wherever the block's own is empty.
func (r *rewrite) fillGap(own, shield tfconfig.Expr) tfconfig.Expr {
	value, when := own.Optional()
	switch {
	case own.Same(shield):
		return own
	case own.IsEmpty():
		return r.whileExecRuns(shield)
	case !when.IsSet() || value.Same(shield) || strings.Contains(value.Source(), tfwrite.NullDevice):
		return own
	case r.withoutExec(when):
		return tfconfig.Compose("%s ? %s : %s", when, value, shield)
	}
	return tfconfig.Compose("%s ? %s : %s", when, value, r.whileExecRuns(shield))
}

// withoutExec reports whether the condition is the opposite of the exec block's.
func (r *rewrite) withoutExec(condition tfconfig.Expr) bool {
	return r.when.IsSet() && condition.IsSet() && condition.Same(tfconfig.Not(r.when))
}

// kubeconfigSetting returns one by which the block uses a kubeconfig beside its exec block.
func (r *rewrite) kubeconfigSetting() (tfconfig.Item, bool) {
	for _, item := range r.connection.Items {
		_, when := item.Value.Optional()
		source := item.Value.Follow().Source()
		switch {
		case item.Value.IsEmpty() || r.withoutExec(when):
		case strings.Contains(source, `"/dev/null"`) || strings.Contains(source, tfwrite.RefusedContext().Value.Source()):
		case strings.HasPrefix(item.Name, "config_"):
			return item, true
		case item.Name == "load_config_file" && !item.Value.Is("false") && !r.withoutExec(item.Value) && !item.Value.Same(r.whileExecRuns(tfconfig.Compose("false"))):
			return item, true
		}
	}
	return tfconfig.Item{}, false
}

// note adds a caveat about the block.
func (r *rewrite) note(text, fix string) {
	r.call.Caveats = append(r.call.Caveats, r.provider.At.Remarkf("%s", text).WithFix(fix))
}

// openVariables says which variables the provider lets no block shut out.
func (r *rewrite) openVariables() string {
	switch client := r.client(); {
	case client == tfwrite.Kubernetes:
		return "version 3 of the kubernetes provider, or else no KUBE_* variable, if there is a kubernetes_manifest: in version 2 they win over its block"
	case client == tfwrite.Helm2:
		return "no KUBE_TOKEN, KUBE_USER or KUBE_CLIENT_CERT_DATA, which win over an exec block in version 2 of the helm provider"
	case r.isWatched():
	case client == tfwrite.Helm3 && r.hasOwnGuard:
		return "no KUBE_CONFIG_PATHS, under which the helm provider's plan fails"
	case client == tfwrite.Helm3:
		return "no KUBE_CONFIG_PATHS, which wins over an exec block in the helm provider"
	}
	return ""
}
