//go:build unix

package sys

import "os"

// EnableEscapes reports whether a terminal can take escape sequences, as all can.
func EnableEscapes(*os.File) bool { return true }
