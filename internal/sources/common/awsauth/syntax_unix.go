//go:build unix

package awsauth

import (
	"os"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

func splitCommand(command string) ([]string, error) { return splitWords(command) }

func expandVariables(c *caller.Caller, path string) string { return os.Expand(path, c.Getenv) }
