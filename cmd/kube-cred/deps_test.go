package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Every kubectl call pays for what the plugin links. Package net also brings
// in cgo and the dynamic loader under a plain `go install`.
func TestPluginLinksOnlyALeanStandardLibrary(t *testing.T) {
	const module = "github.com/kube-cred/kube-cred/"
	own := []string{"cmd/kube-cred", "internal/plugin", "internal/ipc", "internal/rundir", "internal/fault", "internal/version"}
	costly := []string{"net", "runtime/cgo", "os/user", "os/exec", "fmt", "reflect", "encoding/json"}
	for _, system := range []string{"linux", "darwin", "windows"} {
		cmd := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{.Standard}}", ".")
		cmd.Env = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=1")
		output, err := cmd.Output()
		if err != nil || !strings.Contains(string(output), module+"internal/ipc ") {
			t.Fatalf("go list for %s: %v\n%s", system, err, output)
		}
		for line := range strings.Lines(string(output)) {
			path, standard, _ := strings.Cut(strings.TrimSpace(line), " ")
			if slices.Contains(costly, path) || standard != "true" && !slices.Contains(own, strings.TrimPrefix(path, module)) {
				t.Errorf("on %s the plugin links %s", system, path)
			}
		}
	}
}
