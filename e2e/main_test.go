//go:build unix

// Package e2e tests the two programs as users run them, against real servers.
package e2e

import (
	"flag"
	"strconv"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestMain(m *testing.M) {
	// These are shared by all tests, and the command line may still change them.
	for name, value := range map[string]string{"rapid.seed": "20260102", "rapid.checks": strconv.Itoa(identityRuns), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	testbed.Main(m)
}
