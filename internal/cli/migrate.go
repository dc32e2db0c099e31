package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

func migrateCommand() command {
	return command{
		name: "migrate", operands: "[DIR] [flags]", summary: "Rewrite a Terraform module's providers to use kube-cred",
		about: `In its kubernetes, helm and kubectl blocks, a token from a data source or a
cloud's own plugin becomes an exec block with the same identity. Where that is
not certain, the block stays and the reason is given. It needs no login, state
or init. An original that git lacks is kept as FILE.before-kube-cred.`,
		examples: []string{"kube-cred migrate --dry-run", "kube-cred migrate envs/prod", "kube-cred migrate --recursive --root --provider", "kube-cred migrate --recursive --check", "kube-cred migrate --gateway --kubernetes-version 1.34"},
		define: func(flags *pflag.FlagSet) action {
			var given migrateFlags
			flags.BoolVar(&given.dryRun, "dry-run", false, "show the changes without making them")
			flags.BoolVar(&given.check, "check", false, "like --dry-run, and exit 1 if anything would change")
			flags.BoolVar(&given.asJSON, "json", false, "print the report as JSON")
			flags.BoolVar(&given.recursive, "recursive", false, "migrate every module in and below DIR")
			flags.BoolVar(&given.isRoot, "root", false, "treat DIR, or each module below it that nothing calls, as a root module, whose providers no parent module or wrapper configures")
			flags.BoolVar(&given.allowRemote, "allow-remote", false, "also rewrite a module with a cloud block or a remote backend, whose runs have kube-cred")
			form := formFlags(flags)
			return func(s *session, args []string) error {
				if len(args) > 1 {
					return usageError("migrate takes one directory", "migrate")
				}
				chosen, err := form.chosen(s, "gateway-port", "insecure", "kubernetes-version", "schema", "crds", "crds-values", "crds-set")
				if err != nil {
					return err
				}
				given.gateway, given.provider = chosen.Gateway, chosen.ProviderSource != ""
				if flags.Changed("provider-source") {
					given.providerSource = chosen.ProviderSource
				}
				return s.migrate(cmp.Or(strings.Join(args, ""), "."), given)
			}
		},
	}
}

type migrateFlags struct {
	gateway                        *tfwrite.Gateway
	provider                       bool
	providerSource                 string
	dryRun, check, asJSON          bool
	recursive, isRoot, allowRemote bool
}

func (s *session) migrate(dir string, flags migrateFlags) error {
	plans, err := s.migrationPlans(dir, flags)
	if err != nil {
		return err
	}
	changing := slices.DeleteFunc(slices.Clone(plans), (*migrate.Plan).IsEmpty)
	m := migration{out: s.stdout, plans: plans, gateway: flags.gateway, saved: len(changing) > 0 && !flags.dryRun && !flags.check}
	if m.saved {
		if m.originals, err = migrate.Save(s.ctx, plans...); err != nil {
			return err
		}
	}
	if flags.asJSON {
		m.printJSON()
	} else {
		m.print(flags.recursive)
	}
	if len(changing) > 0 {
		s.warnOfSurroundings(changing, flags.gateway)
	}
	var unread []*tfconfig.Remark
	for _, plan := range plans {
		unread = append(unread, plan.Unread...)
	}
	switch {
	case len(unread) > 0:
		return fault.New(fault.Usage, counted(len(unread), "file")+" could not be read, the first at "+unread[0].At.String(), "correct that, and run this again")
	case flags.check && len(changing) > 0:
		return fault.New(fault.Other, counted(len(changing), "module")+" would change", "run this without --check")
	}
	return nil
}

func (s *session) migrationPlans(dir string, flags migrateFlags) ([]*migrate.Plan, error) {
	options := migrate.Options{
		Sources: target.Sources(), Rules: migrate.Rules(), Accepts: acceptsArgs,
		Gateway: flags.gateway, Provider: flags.provider, ProviderSource: flags.providerSource, AllowRemote: flags.allowRemote,
	}
	if flags.recursive {
		if migrate.LacksGit(dir) {
			s.stderr.note("warning: git is not on PATH, so the modules that .gitignore names are not skipped")
		}
		defer s.stderr.replaceLine("")
		return migrate.Repository{Dir: dir, AllRoots: flags.isRoot, Progress: func(done, all int, dir string) {
			s.stderr.replaceLine(fmt.Sprintf("%d/%d %.60s", done+1, all, withoutControls(dir)))
		}}.Plans(s.ctx, options)
	}
	module, err := tfconfig.Read(dir)
	if err != nil {
		return nil, err
	}
	plan, err := migrate.New(module, flags.isRoot, options)
	return []*migrate.Plan{plan}, err
}

// warnOfSurroundings names what the new blocks would miss on this machine.
func (s *session) warnOfSurroundings(plans []*migrate.Plan, gateway *tfwrite.Gateway) {
	for _, name := range []string{"KUBE_TOKEN", "KUBE_HOST", "KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS"} {
		if os.Getenv(name) != "" {
			s.stderr.note("warning: %s is set in this shell", name)
		}
	}
	if _, err := exec.LookPath(kubeconfig.Command); err != nil && needPath(plans) {
		s.stderr.note("warning: %s", notOnPath)
	}
	for _, plan := range plans {
		if plan.Chart != "" && migrate.IsIgnored(s.ctx, plan.Dir, plan.Chart) {
			s.stderr.note("warning: git ignores %s, without which every other checkout fails its plan: add it with `git add -f`", withoutControls(plan.Chart))
		}
	}
	if gateway == nil {
		return
	}
	plansManifests := slices.ContainsFunc(plans, func(plan *migrate.Plan) bool {
		return slices.ContainsFunc(plan.Migrated, func(block tfconfig.Block) bool { return block.ProviderType() == "kubernetes" })
	})
	if plansManifests && gateway.Settings.KubernetesVersion == "" && gateway.Settings.Schema == "" {
		s.stderr.note("warning: without --kubernetes-version or --schema in args, a kubernetes_manifest cannot be planned before its cluster exists")
	}
	for _, path := range slices.Concat([]string{gateway.Settings.Schema}, gateway.Settings.CRDs) {
		for _, plan := range plans {
			if _, err := os.Stat(filepath.Join(plan.Dir, path)); err != nil && filepath.IsLocal(path) {
				s.stderr.note("warning: %s is kept as typed, and is not in %s, where Terraform runs", path, plan.Dir)
			}
		}
	}
}
