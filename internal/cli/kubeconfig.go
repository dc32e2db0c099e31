package cli

import (
	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
)

func kubeconfigCommand() command {
	return command{
		name: "kubeconfig", operands: "TARGET… [flags]", summary: "Write a kubeconfig that holds no secret",
		about: `It has the endpoint, the CA and an exec block, and can be committed. Several
named targets give one context each and no current context.

--merge also records variables such as AWS_PROFILE, so that the context gives
the same identity in any shell.`,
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
			replace := flags.Bool("replace", false, "with --merge, overwrite a context of this name that kube-cred wrote for another cluster")
			absolute := flags.Bool("absolute", false, "name kube-cred by its full path, for Lens and IDEs, which lack the shell's PATH")
			return func(s *session, args []string) error {
				if *replace && !*merge {
					return usageError("--replace goes with --merge", "kubeconfig")
				}
				if !*merge {
					args = s.portableArgs(args)
				}
				entries, err := s.entries(args, *merge)
				if err != nil {
					return err
				}
				if *name != "" {
					if len(entries) > 1 {
						return usageError("--name takes one target", "kubeconfig")
					}
					entries[0].Name, entries[0].OtherNames = *name, nil
				}
				command, err := s.commandName(*absolute)
				if err != nil {
					return err
				}
				for i := range entries {
					entries[i].Command, entries[i].Replace = command, *replace
				}
				return s.writeKubeconfig(entries, *file, *merge)
			}
		},
	}
}

func (s *session) commandName(absolute bool) (string, error) {
	if !absolute {
		return kubeconfig.Command, nil
	}
	program, lasts, err := stableProgram()
	if err == nil && !lasts {
		s.warnOfUpgrades(program)
	}
	return program, err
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
			var err error
			if file, err = kubeconfig.FileToAddTo(); err != nil {
				return err
			}
		}
		names, err := kubeconfig.Merge(s.ctx, userPath(file), entries)
		if err != nil {
			return err
		}
		for i, name := range names {
			if name != entries[i].Name {
				s.stderr.note("the name %s is for another cluster", entries[i].Name)
			}
			s.stderr.note("context %s is in %s", name, file)
		}
		return nil
	case file != "" && file != "-":
		if file == "yaml" || file == "json" {
			s.stderr.note("-o names a file here, not a format: writing ./%s", file)
		}
		return kubeconfig.Write(s.ctx, userPath(file), entries)
	}
	text, err := kubeconfig.Generate(entries)
	s.stdout.printf("%s", text)
	return err
}
