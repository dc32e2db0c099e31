// Package version says which release this is. The plugin links it, so it imports
// nothing that slows start-up.
package version

import (
	"cmp"
	"strings"
)

// release is set by the linker in a release build.
var release string

// Default gives a build without that the version of its module, which go stamps
// from the git tag. It must come before any other call.
func Default(module string) {
	if module != "(devel)" {
		release = cmp.Or(release, module)
	}
}

// Release returns the version without a leading v, or "" if the build has none.
func Release() string { return strings.TrimPrefix(release, "v") }

// String is [Release] for people.
func String() string { return cmp.Or(Release(), "devel") }
