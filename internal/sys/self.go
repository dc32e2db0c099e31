// Package self is what kube-credd's processes share: starting one another, and
// living in the background.
package sys

import (
	"os"
	"runtime"
)

// Path names the running program, for starting it again.
func Path() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // still this release after an upgrade has replaced the file
	}
	return os.Executable()
}
