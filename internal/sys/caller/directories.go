package caller

import "path/filepath"

const product = "kube-cred"

// ConfigDir returns the directory of the caller's own config file.
func (c *Caller) ConfigDir() string { return c.ownDir("XDG_CONFIG_HOME", c.usualConfigDir) }

// CacheDir returns the directory for files of ours that may be lost.
func (c *Caller) CacheDir() string { return c.ownDir("XDG_CACHE_HOME", c.usualCacheDir) }

// StateDir returns the directory for files of ours that must last.
func (c *Caller) StateDir() string { return c.ownDir("XDG_STATE_HOME", c.usualStateDir) }

func (c *Caller) ownDir(variable string, usual func() string) string {
	if dir := c.Getenv(variable); filepath.IsAbs(dir) { // a relative one would change with the working directory
		return filepath.Join(dir, product)
	}
	return usual()
}
