package cli

import (
	"slices"
	"testing"

	"github.com/kube-cred/kube-cred/internal/plugin"
)

// A command that the plugin did not know would be sent to the daemon first.
func TestThePluginKnowsEveryCommand(t *testing.T) {
	want := slices.Sorted(slices.Values(commandNames()))
	if got := slices.Sorted(slices.Values(append([]string{"get"}, plugin.Commands...))); !slices.Equal(got, want) {
		t.Errorf("the plugin knows %q, want %q", got, want)
	}
}
