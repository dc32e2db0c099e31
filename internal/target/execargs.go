package target

import (
	"cmp"
	"slices"
)

// notInExecBlock are the settings that a kubeconfig has no use for, or that
// would spoil the answer.
var notInExecBlock = []string{
	"server", "certificate-authority", "certificate-authority-data", "tls-server-name", "proxy-url",
	"kubernetes-version", "schema", "crds", "output", "query",
}

// ExecArgs returns the arguments for an exec block that asks for the target.
// Paths stay as they were typed unless absolute is set.
func (t *Target) ExecArgs(absolute bool) []string {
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
		case setting.at != "" || slices.Contains(notInExecBlock, setting.Name):
		case setting.Name == "command":
			command = append(command, value)
		case setting.implied != "" && value == setting.implied:
			args = append(args, "--"+setting.Name)
		case setting.implied != "" || value == "" || value[0] == '-':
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
