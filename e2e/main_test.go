// Package e2e tests the two programs as users run them, against real servers.
package e2e

import (
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
