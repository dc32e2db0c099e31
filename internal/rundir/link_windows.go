package rundir

import "os"

// Link makes the run's command a copy of the plugin, and notes where that is. Few
// users may make symbolic links.
func (d Dir) Link(plugin string) error {
	program, err := os.ReadFile(plugin)
	if err == nil {
		err = os.WriteFile(d.Command(), program, 0o700)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(d.linkFile(), []byte(plugin), 0o600)
}

// linkFile says where the plugin is.
func (d Dir) linkFile() string { return string(d) + `\plugin` }

// Plugin returns the program that the command stands for.
func (d Dir) Plugin() (string, error) {
	path, err := os.ReadFile(d.linkFile())
	return string(path), err
}
