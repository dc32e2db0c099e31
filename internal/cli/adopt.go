package cli

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/shell"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
)

func adoptCommand() command {
	return command{
		name: "adopt", operands: "[flags]", summary: "Point a kubeconfig's EKS and GKE users at kube-cred",
		about: `It rewrites the users that run aws, aws-iam-authenticator or
gke-gcloud-auth-plugin, keeping their environment and identity, and leaves the
others alone. The original is kept as FILE.before-kube-cred.`,
		examples: []string{"kube-cred adopt --dry-run", "kube-cred adopt --kubeconfig ci/kubeconfig.yaml"},
		define: func(flags *pflag.FlagSet) action {
			var file string
			sources.PathVar(flags, &file, "kubeconfig", "the `file` to change (default: each in $KUBECONFIG, else ~/.kube/config)")
			dryRun := flags.Bool("dry-run", false, "show the changes without making them")
			return func(s *session, args []string) error {
				if len(args) > 0 {
					return usageError("adopt takes its file as --kubeconfig FILE", "adopt")
				}
				files := kubectlFiles()
				if file != "" {
					files = []string{absolutePath(file)}
				}
				return s.adopt(files, *dryRun)
			}
		},
	}
}

func (s *session) adopt(files []string, dryRun bool) error {
	var seen []os.FileInfo
	var present []string
	for _, file := range files { // kubectl passes over missing files too
		info, err := os.Stat(file)
		if !os.IsNotExist(err) && !slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			seen, present = append(seen, info), append(present, file)
		}
	}
	if len(present) == 0 {
		return fault.New(fault.NotFound, "there is no kubeconfig at "+strings.Join(files, " or "), "name one with --kubeconfig, or write one with `kube-cred kubeconfig`")
	}
	for _, file := range present {
		adoption, err := kubeconfig.Adopt(file, dryRun, acceptsArgs)
		if err != nil {
			return err
		}
		s.printAdoption(file, adoption, dryRun)
	}
	if _, err := exec.LookPath(kubeconfig.Command); err != nil {
		s.stderr.note("warning: %s", notOnPath)
	}
	return nil
}

func acceptsArgs(args []string) error {
	ref, err := target.ParseRef(args)
	if err == nil {
		_, err = new(target.Resolver).Resolve(caller.Self(), ref)
	}
	return err
}

// printAdoption shows only the changed fields: their neighbours may be secrets.
func (s *session) printAdoption(file string, adoption kubeconfig.Adoption, dryRun bool) {
	out, changed := s.stdout, 0
	for _, change := range adoption.Changes {
		if change.Skipped != nil {
			out.printf("%s: left user %s alone: %v\n", file, change.User, change.Skipped)
			continue
		}
		changed++
		out.printf("%s\n", out.paint(bold, "@@ "+file+": user "+change.User+" @@"))
		for _, field := range [][3]string{
			{"apiVersion", change.Before.APIVersion, change.After.APIVersion},
			{"command", change.Before.Command, change.After.Command},
			{"args", shell.Join(change.Before.Args...), shell.Join(change.After.Args...)},
		} {
			if name, before, after := field[0], field[1], field[2]; before != after {
				if before != "" {
					out.printf("%s\n", out.paint(red, "-  "+name+": "+before))
				}
				out.printf("%s\n", out.paint(green, "+  "+name+": "+after))
			}
		}
	}
	switch {
	case changed == 0:
		out.printf("%s: nothing to change\n", file)
	case dryRun:
		out.printf("%s: would change %s; nothing was written\n", file, counted(changed, "user"))
	default:
		out.printf("%s: changed %s; the original is %s\n", file, counted(changed, "user"), adoption.Backup)
	}
}
