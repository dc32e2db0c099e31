// Package version says which release this is.
package version

import (
	"runtime/debug"
	"strings"
)

// release is set by the linker in a release build.
var release string

// String returns the version, without a leading v.
func String() string {
	version := release
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version // go stamps it from the module or the git tag
	}
	if version == "" || version == "(devel)" {
		return "devel"
	}
	return strings.TrimPrefix(version, "v")
}
