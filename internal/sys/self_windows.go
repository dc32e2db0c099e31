package sys

import "os"

// SelfPath names the running program, for starting it again. Windows keeps its
// file from being replaced.
func SelfPath() (string, error) { return os.Executable() }
