package target

import (
	"cmp"

	"github.com/kube-cred/kube-cred/internal/sources"
)

// ExecArgs returns the arguments for an exec block that asks for the target.
// Paths stay as they were typed unless absolute is set.
func (t *Target) ExecArgs(absolute bool) []string { return t.args(absolute, false) }

// args leaves out what an exec block has no use for, unless all is set.
func (t *Target) args(absolute, all bool) []string {
	args := []string{t.Spec.Source}
	if t.Name != "" {
		args = []string{"get", t.Name}
	}
	var command []string
	for _, setting := range t.Spec.Settings {
		value := setting.Value
		if !absolute {
			value = cmp.Or(setting.typed, value)
		}
		switch {
		case setting.at != "" || !all && sources.Annotated(setting.flag, sources.AnnotationNotForExec):
		case sources.Annotated(setting.flag, sources.AnnotationCommand):
			command = append(command, value)
		case setting.flag.NoOptDefVal != "" && value == setting.flag.NoOptDefVal:
			args = append(args, "--"+setting.Name)
		case setting.flag.NoOptDefVal != "" || value == "" || value[0] == '-':
			args = append(args, "--"+setting.Name+"="+value)
		default:
			args = append(args, "--"+setting.Name, value)
		}
	}
	if command != nil {
		args = append(append(args, "--"), command...)
	}
	return args
}
