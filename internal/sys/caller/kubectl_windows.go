package caller

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// KubectlHome is the directory in which kubectl looks for .kube. client-go has
// the rule, but applies it only to its own process.
func (c *Caller) KubectlHome() string {
	home, profile, onDrive := c.Getenv("HOME"), c.Getenv("USERPROFILE"), ""
	if drive, path := c.Getenv("HOMEDRIVE"), c.Getenv("HOMEPATH"); drive != "" && path != "" {
		onDrive = drive + path
	}
	first := func(suits func(dir string) bool, dirs ...string) string {
		if i := slices.IndexFunc(dirs, func(dir string) bool { return dir != "" && suits(dir) }); i >= 0 {
			return c.Path(dirs[i])
		}
		return ""
	}
	hasConfig := func(dir string) bool { return c.Exists(filepath.Join(dir, ".kube", "config")) }
	isWritable := func(dir string) bool {
		info, err := os.Stat(c.Path(dir))
		return err == nil && info.IsDir() && info.Mode()&0o200 != 0
	}
	return cmp.Or(first(hasConfig, home, onDrive, profile), first(isWritable, home, profile, onDrive), first(c.Exists, home, profile, onDrive),
		c.Path(cmp.Or(home, profile, onDrive, "~")))
}
