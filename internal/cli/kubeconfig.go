package cli

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
)

func kubeconfigCommand() command {
	return command{
		name: "kubeconfig", operands: "TARGET… [flags]", summary: "Write a kubeconfig that holds no secret",
		about: `It has the endpoint, the CA and an exec block, and can be committed. Several
named targets give one context each and no current context.`,
		examples: []string{
			"kube-cred kubeconfig prod -o kubeconfig.yaml",
			"kube-cred kubeconfig eks --cluster-name demo --region eu-west-1 --merge",
			"kube-cred kubeconfig state workloads",
		},
		takesTarget: true,
		define: func(flags *pflag.FlagSet) action {
			file := outFlag(flags)
			merge := flags.Bool("merge", false, "add to the file, by default kubectl's own, and keep all else in it")
			name := flags.String("name", "", "the context's `name` (default: after the target)")
			return func(s *session, args []string) error {
				entries, err := s.portableEntries(args)
				if err != nil {
					return err
				}
				if *name != "" {
					if len(entries) > 1 {
						return usageError("--name takes one target", "kubeconfig")
					}
					entries[0].Name = *name
				}
				return s.writeKubeconfig(entries, *file, *merge)
			}
		},
	}
}

func outFlag(flags *pflag.FlagSet) *string {
	file := flags.StringP("out", "o", "", "write to this `file` instead of stdout")
	sources.Annotate(flags, "out", sources.AnnotationPath)
	return file
}

func (s *session) writeKubeconfig(entries []kubeconfig.Entry, file string, merge bool) error {
	switch {
	case merge && file == "-":
		return usageError("--merge needs a file, not stdout", "kubeconfig")
	case merge:
		if file == "" {
			file = kubectlFiles()[0]
		}
		if err := kubeconfig.Merge(absolutePath(file), entries); err != nil {
			return err
		}
		for _, entry := range entries {
			s.stderr.note("context %s is in %s", entry.Name, file)
		}
		return nil
	case file != "" && file != "-":
		return kubeconfig.Write(absolutePath(file), entries)
	}
	text, err := kubeconfig.Generate(entries)
	s.stdout.printf("%s", text)
	return err
}

// kubectlFiles returns the kubeconfigs that kubectl reads, in its order.
func kubectlFiles() []string {
	files := slices.DeleteFunc(filepath.SplitList(os.Getenv("KUBECONFIG")), func(path string) bool { return path == "" })
	if len(files) == 0 {
		return []string{absolutePath("~/.kube/config")}
	}
	return files
}

func absolutePath(path string) string { return caller.Self().Path(path) }
