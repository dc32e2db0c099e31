package cli

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/target"
)

// portableArgs spells a target's paths and program so that a committed file
// works on every system. It also does so for --config.
func (s *session) portableArgs(args []string) []string {
	s.config, args = filepath.ToSlash(s.config), slices.Clone(args)
	definitions := target.Sources()
	if i := target.SourceIndex(args); i >= 0 {
		definitions = slices.DeleteFunc(slices.Clone(definitions), func(d sources.Definition) bool { return d.Name != args[i] })
	}
	flags := target.CommonFlags()
	for _, definition := range definitions {
		flags.AddFlagSet(target.SourceFlags(definition))
	}
	for i := 0; i < len(args); i++ {
		if args[i] == "--" && i+1 < len(args) {
			args[i+1] = sys.PortableCommand(args[i+1])
			break
		}
		name, _, joined := strings.Cut(args[i], "=")
		flag := flags.Lookup(strings.TrimPrefix(name, "--"))
		if !strings.HasPrefix(name, "--") || flag == nil || flag.NoOptDefVal != "" {
			continue
		}
		if !joined {
			i++
		}
		if i < len(args) && sources.Annotated(flag, sources.AnnotationPath) {
			args[i] = filepath.ToSlash(args[i])
		}
	}
	return args
}
