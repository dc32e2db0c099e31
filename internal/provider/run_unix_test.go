//go:build unix

package provider

import (
	"os"
	"testing"
)

// spoil leaves a program as a careless mirror does.
func spoil(t *testing.T, program string) {
	t.Helper()
	check(t, os.Chmod(program, 0o600))
}
