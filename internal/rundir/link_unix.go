//go:build unix

package rundir

import "os"

// Link makes the run's command lead to the plugin.
func (d Dir) Link(plugin string) error { return os.Symlink(plugin, d.Command()) }

// linkFile says where the plugin is.
func (d Dir) linkFile() string { return d.Command() }

// Plugin returns the program that the command stands for.
func (d Dir) Plugin() (string, error) { return os.Readlink(d.linkFile()) }
