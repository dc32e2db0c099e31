package cli

import (
	"os"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
	"github.com/kube-cred/kube-cred/internal/version"
)

func installCommand() command {
	return command{
		name: "install", operands: "DIR", summary: "Copy both programs into a directory",
		about:    "An init container uses it to give them to a job whose image lacks them.",
		examples: []string{"kube-cred install /opt/kube-cred"},
		define: withoutFlags(func(s *session, args []string) error {
			if len(args) != 1 {
				return usageError("install needs one directory", "install")
			}
			for _, name := range []string{"kube-credd", "kube-cred"} { // a job may be waiting for the plugin, so it comes last
				from, err := plugin.FindProgram(name)
				if err != nil {
					return err
				}
				if err := copyProgram(from, filepath.Join(args[0], filepath.Base(from))); err != nil {
					return userfile.Explain(err, "cannot install "+name)
				}
			}
			s.stderr.note("installed kube-cred and kube-credd in %s", args[0])
			return nil
		}),
	}
}

func copyProgram(from, to string) error {
	program, err := os.ReadFile(from)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o755)
	}
	if err == nil {
		err = userfile.Install(to, program)
	}
	return err
}

func versionCommand() command {
	return command{
		name: "version", summary: "Print the version", examples: []string{"kube-cred version"},
		define: withoutFlags(func(s *session, _ []string) error {
			s.stdout.printf("kube-cred %s %s\n", version.String(), sys.Platform)
			return nil
		}),
	}
}
