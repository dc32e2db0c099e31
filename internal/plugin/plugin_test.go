package plugin_test

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/target"
)

// A source that the plugin did not know would still work, but through
// kube-credd: slowly, and not at all in a job that has only kube-cred.
func TestWhichCallsStayInThePlugin(t *testing.T) {
	stays := map[string]bool{
		"get prod": true, "--config c --token-only get prod": true, "--config=c get prod": true,
		"--region r eks get-token --cluster-name n": true, "exec -- plugin --help": true,
		"": false, "--version": false, "__complete get": false, "status": false, "--config c status": false, "get --help": false, "run prod -- aws eks get-token": false,
	}
	for _, source := range target.SourceNames() {
		stays[source] = true
	}
	for line, want := range stays {
		if got := plugin.StaysInPlugin(strings.Fields(line)); got != want {
			t.Errorf("%q: %v, want %v", line, got, want)
		}
	}
}
