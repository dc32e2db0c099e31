//go:build unix

package caller

// KubectlHome is the directory in which kubectl looks for .kube.
func (c *Caller) KubectlHome() string { return c.Home() }
