package cli

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
)

// checkText refuses an exec block that YAML, JSON or HCL would change, since a
// changed path names another file, or none. JSON marks such bytes as U+FFFD.
func checkText(entry kubeconfig.Entry) error {
	words := append([]string{entry.Command}, entry.Args...)
	for _, variable := range entry.Env {
		words = append(words, variable.Value)
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.ContainsRune(word, utf8.RuneError) }) {
		return fault.New(fault.Usage, "the exec block of "+entry.Name+" would hold a path or a value that is not UTF-8", "rename it, or reach it through a symbolic link whose path is UTF-8")
	}
	return nil
}
