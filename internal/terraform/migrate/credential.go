package migrate

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

const fromKubeconfig = "replace it with the block that `kube-cred terraform file --path KUBECONFIG --gateway` prints"

// credentialSettings each make a provider pass over its exec block.
func credentialSettings() []string {
	return []string{"token", "client_certificate", "client_key", "username", "password"}
}

// readCredential finds the call that gives the block's credential. It leaves
// that nil if there is nothing to replace.
func (p *planner) readCredential(r *rewrite) error {
	exec, hasExec, execErr := r.connection.Nested("exec")
	if credential := r.credential(); len(credential) > 0 {
		err := p.readSettings(r)
		alwaysThere := slices.ContainsFunc(credential, func(item tfconfig.Item) bool { return !item.Value.MayBeEmpty() })
		switch mayYield := r.when.IsSet() || r.mayBeEmpty || err != nil && !alwaysThere; {
		case !hasExec || err != nil && !mayYield:
			return err
		case !mayYield:
			r.note("its old exec block never ran, since "+r.from.String()+" won over it, and is replaced too", "")
			return nil
		}
		// Either may decide the identity. So the credential stays, and only the program changes.
		*r = rewrite{provider: r.provider, connection: r.connection}
	}
	if path := r.connection.Get("config_path"); !hasExec && p.Gateway != nil && path.IsSet() && len(r.credential()) == 0 {
		return path.At.Remarkf("it takes its cluster and credential from a kubeconfig").WithFix(fromKubeconfig)
	}
	if execErr != nil || !hasExec {
		return execErr
	}
	r.exec, r.when = &exec, exec.When
	return p.readProgram(r)
}

// credential returns those of the [credentialSettings] that the block has.
func (r *rewrite) credential() []tfconfig.Item {
	return slices.DeleteFunc(slices.Clone(r.connection.Items), func(item tfconfig.Item) bool {
		return !slices.Contains(credentialSettings(), item.Name) || item.Value.IsEmpty()
	})
}

func (p *planner) readSettings(r *rewrite) (err error) {
	var reads rules.Reads
	paths := []*tfconfig.Path{&reads.Token, &reads.Certificate, &reads.Key, &reads.Username, &reads.Password}
	var first tfconfig.Expr
	for i, name := range credentialSettings() {
		value := r.connection.Get(name)
		if !value.IsSet() {
			continue
		}
		origin, err := value.Trace("its " + name)
		if err == nil {
			origin, err = origin.ThroughOutputs("its " + name)
		}
		switch {
		case err != nil:
			return err
		case !first.IsSet():
			first, r.from, r.when = value, origin.Instance, origin.When
		case !origin.Same(r.from) || !origin.When.Same(r.when):
			return value.At.Remarkf("its %s does not come from %s as the rest of its credential does", name, r.from.Address)
		}
		if origin.When.IsSet() && origin.ElseBlank {
			r.blank = append(r.blank, name)
		}
		*paths[i] = append(tfconfig.Path{}, origin.Path...)
	}
	i := slices.IndexFunc(p.sources, func(s source) bool { return slices.Contains(s.Types, r.from.Type) })
	if i < 0 {
		return first.At.Remarkf("its credential comes from %s, which no source of kube-cred replaces", r.from.Address).
			WithFix(byHand + ". For a cluster that writes a kubeconfig, TARGET is `file --path KUBECONFIG`")
	}
	r.source, reads.From = p.sources[i], r.from
	r.mayBeEmpty = r.source.MayBeEmpty != nil && r.source.MayBeEmpty(reads)
	if r.call, err = r.source.FromBlock(reads); err != nil {
		return err
	}
	if r.from.Call() != nil && r.from.Kind == tfconfig.Data {
		r.call.Caveats = append(r.call.Caveats, r.from.At.Remarkf("%s stays, since other callers may read it, so its credential is still written to the state", r.from.Address).
			WithFix("remove it and its output once no caller does"))
	}
	return tfconfig.CheckLifted(append(r.call.Exprs(), r.when)...)
}

// programOf also knows the kube-cred that the provider gives.
func programOf(exec tfconfig.Body) (tfconfig.Program, error) {
	if tfwrite.InstallerOf(exec) != "" {
		return tfconfig.Program{Name: kubeconfig.Command, Exec: exec}, nil
	}
	return tfconfig.ProgramOf(exec)
}

func (p *planner) readProgram(r *rewrite) error {
	program, err := programOf(*r.exec)
	switch {
	case err != nil:
		return err
	case program.Name == kubeconfig.Command:
		return p.readOwnCall(r, program)
	}
	i := slices.IndexFunc(p.sources, func(s source) bool {
		return slices.Contains(s.Programs, program.Name) && s.Recognises != nil && s.Recognises(program)
	})
	if i < 0 {
		i = slices.IndexFunc(p.sources, func(s source) bool { return slices.Contains(s.Programs, program.Name) && s.Recognises == nil })
	}
	if i < 0 {
		return r.exec.At.Remarkf("it runs %.40q, which no source of kube-cred replaces", program.Name).WithFix("to cache its answers, see `kube-cred help exec`")
	}
	r.source = p.sources[i]
	if r.call, err = r.source.FromProgram(program); err == nil && program.InModule {
		r.call.Caveats = append(r.call.Caveats, r.exec.At.Remarkf("the %s that it ran from a path of its own is taken to be the official program, and not a wrapper", program.Name).
			WithFix("kube-cred and kube-credd must be on PATH, or named in command in the same way"))
	}
	return err
}

// ownFlags returns every flag that a call of kube-cred may have.
func (p *planner) ownFlags() *pflag.FlagSet {
	flags := target.CommonFlags()
	new(target.Ref).Flags(flags)
	for _, s := range p.sources {
		flags.AddFlagSet(target.SourceFlags(s.Definition))
	}
	return flags
}

func (p *planner) ownArgs(program tfconfig.Program) (*tfconfig.Call, error) {
	flags := p.ownFlags()
	call, err := program.Args(func(written string) *pflag.Flag { return target.LookupFlag(flags, written) })
	if err != nil {
		return nil, err
	}
	for i, flag := range call.Flags {
		call.Flags[i].Joined = flag.Joined || strings.Contains(flag.Value.Source(), tfwrite.InstallerType)
	}
	return call, nil
}

// readOwnCall reads a block that calls kube-cred already. Only the move to the
// gateway changes it, or something that it lacks there.
func (p *planner) readOwnCall(r *rewrite, program tfconfig.Program) (err error) {
	args := r.exec.Get("args").Follow().Source()
	r.atGateway = strings.Contains(args, "--gateway-port")
	r.command, r.installer = r.exec.Get("command"), tfwrite.InstallerOf(*r.exec)
	lacksNothing := strings.Contains(args, "--gateway-path") && (p.Gateway == nil || len(p.Gateway.SettingArgs()) == 0)
	if p.Gateway == nil && !r.atGateway || lacksNothing {
		p.checkSameGateway(r)
		return nil
	}
	if r.call, err = p.ownArgs(program); err != nil {
		return err
	}
	i := slices.IndexFunc(p.sources, func(s source) bool { return r.call.HasWords(s.Name) })
	if i >= 0 {
		r.source = p.sources[i]
	}
	if _, r.atGateway = r.call.Flag("gateway-port"); r.atGateway {
		p.checkSameGateway(r)
		if addedPath, addedSettings := p.addClusterPath(r), p.Gateway != nil && p.addSettings(r.call); !addedPath && !addedSettings {
			r.call = nil
		}
	} else if p.Gateway == nil {
		r.call = nil
	} else if i < 0 && (len(r.call.Words) != 2 || !r.call.Words[0].Is("get")) {
		return r.exec.At.Remarkf("its arguments are neither `get NAME` nor a source with its flags")
	}
	return nil
}
