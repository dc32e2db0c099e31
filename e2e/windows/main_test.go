//go:build windows

// Package windows tests the programs as users run them on Windows. On Linux,
// e2e/wine runs it under Wine.
package windows

import (
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
