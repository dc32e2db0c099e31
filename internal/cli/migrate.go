package cli

import (
	"cmp"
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
		examples: []string{"kube-cred migrate --dry-run", "kube-cred migrate envs/prod", "kube-cred migrate --gateway --kubernetes-version 1.34"},
		define: func(flags *pflag.FlagSet) action {
			dryRun := flags.Bool("dry-run", false, "show the changes without making them")
			isRoot := flags.Bool("root", false, "treat DIR as a root module, whose providers no parent module or wrapper configures")
			allowRemote := flags.Bool("allow-remote", false, "also rewrite a module with a cloud block or a remote backend, whose runs have kube-cred")
			form := gatewayFormFlags(flags)
			return func(s *session, args []string) error {
				if len(args) > 1 {
					return usageError("migrate takes one directory", "migrate")
				}
				gateway, err := form.chosen(s, "gateway-port", "insecure", "kubernetes-version", "schema", "crds", "crds-values", "crds-set")
				if err != nil {
					return err
				}
				return s.migrate(cmp.Or(strings.Join(args, ""), "."), migrateFlags{gateway, *dryRun, *isRoot, *allowRemote})
			}
		},
	}
}

type migrateFlags struct {
	gateway                     *tfwrite.Gateway
	dryRun, isRoot, allowRemote bool
}

func (s *session) migrate(dir string, flags migrateFlags) error {
	module, err := tfconfig.Read(dir)
	if err != nil {
		return err
	}
	if flags.isRoot {
		module = tfconfig.NewModule(module.Files, true)
	}
	plan, err := migrate.New(module, migrate.Options{Sources: target.Sources(), Rules: migrate.Rules(), Accepts: acceptsArgs, Gateway: flags.gateway, AllowRemote: flags.allowRemote})
	if err != nil {
		return err
	}
	report := migrationReport{out: s.stdout, plan: plan, saved: !flags.dryRun && !plan.IsEmpty()}
	if report.saved {
		if report.originals, err = migrate.Save(s.ctx, plan); err != nil {
			return err
		}
	}
	report.print()
	if !plan.IsEmpty() {
		report.printNeeds(flags.gateway)
		s.warnOfSurroundings(dir, flags.gateway)
	}
	if len(plan.Unread) > 0 {
		return fault.New(fault.Usage, counted(len(plan.Unread), "file")+" could not be read, the first at "+plan.Unread[0].At.String(), "correct that, and run this again")
	}
	return nil
}

// warnOfSurroundings names what the new blocks would miss on this machine.
func (s *session) warnOfSurroundings(dir string, gateway *tfwrite.Gateway) {
	for _, name := range []string{"KUBE_TOKEN", "KUBE_HOST", "KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS"} {
		if os.Getenv(name) != "" {
			s.stderr.note("warning: %s is set in this shell", name)
		}
	}
	if _, err := exec.LookPath(kubeconfig.Command); err != nil {
		s.stderr.note("warning: %s", notOnPath)
	}
	if gateway == nil {
		return
	}
	if gateway.Settings.KubernetesVersion == "" && gateway.Settings.Schema == "" {
		s.stderr.note("warning: without --kubernetes-version or --schema in args, a kubernetes_manifest cannot be planned before its cluster exists")
	}
	for _, path := range slices.Concat([]string{gateway.Settings.Schema}, gateway.Settings.CRDs) {
		if _, err := os.Stat(filepath.Join(dir, path)); err != nil && filepath.IsLocal(path) {
			s.stderr.note("warning: %s is kept as typed, and is not in %s, where Terraform runs", path, dir)
		}
	}
}
