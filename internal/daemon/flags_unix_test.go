//go:build unix

package daemon

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestFlagsThatCannotWorkAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"--prefetch":                       "needs --sidecar",
		"--metrics-address 127.0.0.1:0":    "needs --sidecar",
		"--sidecar --metrics-address 9477": "not HOST:PORT",
		"--sidecar --audit-required":       "needs --audit-log",
		"--check --log-level loud":         "unknown --log-level",
		"--check --log-format xml":         "unknown --log-format",
	} {
		var output strings.Builder
		if err := Run(t.Context(), strings.Fields(line), &output, &output); !fault.Is(err, fault.Usage) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestCheck(t *testing.T) {
	const good = "targets:\n  a: {source: file, path: x, allow-uids: 1-9}\n"
	for _, tc := range []struct{ config, stdout, stderr, err string }{
		{config: good, stdout: "is valid; targets: 1"},
		{config: "\ufeff" + strings.ReplaceAll(good, "\n", " \r\n"), stdout: "is valid; targets: 1"},
		{config: good + "  b: {source: file, path: x}\n", stdout: "targets: 2", stderr: `"b" has no allow-uids`},
		{config: good + "  b: {source: file, path: x, allow-gids: 1, certificate-authority: gone.crt}\n", stdout: "targets: 2", stderr: `"b" would fail`},
		{config: good + "  b: {source: file, pth: x}\n", err: "targets.yaml:3"},
		{config: "", err: "has no targets"},
	} {
		path := testbed.WriteFile(t, filepath.Join(t.TempDir(), "targets.yaml"), tc.config)
		var stdout, stderr strings.Builder
		err := Run(t.Context(), []string{"--check", "--config", path}, &stdout, &stderr)
		matches := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		endsRight := err == nil && tc.err == "" || fault.Is(err, fault.Usage) && matches(err.Error(), tc.err)
		if !endsRight || !matches(stdout.String(), tc.stdout) || !matches(stderr.String(), tc.stderr) {
			t.Errorf("%q: %v\n%s%s", tc.config, err, &stdout, &stderr)
		}
	}
}
