package sys

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// release matches a directory that an upgrade replaces: one named for a
// version, or for a hash as in Nix's store.
var release = regexp.MustCompile(`(^|[-_@])v?\d+\.\d+|^[0-9a-z]{32}-`)

// StablePath returns a path to the program that names no release of it, such as
// the link that a package manager moves on an upgrade. With none, it returns
// the program's own and false.
func StablePath(program string) (path string, stable bool) {
	wanted, err := os.Stat(program)
	if err != nil {
		return program, false
	}
	name := filepath.Base(program)
	var candidates []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		candidates = append(candidates, filepath.Join(dir, name))
	}
	candidates = append(candidates, program)
	for dir := filepath.Dir(program); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		above, below := filepath.Dir(dir), strings.TrimPrefix(program, dir)
		candidates = append(candidates, filepath.Join(above, "bin", name), filepath.Join(above, "latest", below), filepath.Join(above, "current", below))
	}
	for _, candidate := range candidates {
		info, err := os.Stat(candidate)
		if err == nil && os.SameFile(info, wanted) && filepath.IsAbs(candidate) && !namesRelease(candidate) {
			return candidate, true
		}
	}
	return program, false
}

func namesRelease(path string) bool {
	return slices.ContainsFunc(strings.Split(path[len(filepath.VolumeName(path)):], string(filepath.Separator)), release.MatchString)
}
