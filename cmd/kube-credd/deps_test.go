package main

import (
	"os/exec"
	"strings"
	"testing"
)

// Every command, worker and gateway would pay for the provider's framework as it starts.
func TestTheDaemonLinksNothingOfTheProvider(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(output), "/internal/daemon\n") {
		t.Fatalf("go list: %v\n%s", err, output)
	}
	for path := range strings.Lines(string(output)) {
		for _, part := range []string{"kube-cred/internal/provider", "hashicorp/terraform-", "hashicorp/go-plugin"} {
			if strings.Contains(path, part) {
				t.Errorf("kube-credd links %s", strings.TrimSpace(path))
			}
		}
	}
}
