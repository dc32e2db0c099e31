package kubeconfig

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

const maxSize = 32 << 20

// Files returns the kubeconfigs that kubectl reads, in its order.
func Files() []string {
	files := slices.DeleteFunc(filepath.SplitList(os.Getenv("KUBECONFIG")), func(path string) bool { return path == "" })
	if len(files) == 0 {
		return []string{defaultFile(caller.Self())}
	}
	return files
}

// unexpanded matches a path that no shell has expanded.
var unexpanded = regexp.MustCompile(`^(~[/\\]|%\w+%|\$)`)

// FileToAddTo returns the kubeconfig in which kubectl finds a new context first.
func FileToAddTo() (string, error) {
	first := Files()[0]
	if _, err := os.Stat(first); err != nil && unexpanded.MatchString(first) {
		return "", fault.New(fault.Usage, "KUBECONFIG names "+first+", and kubectl expands neither ~ nor variables there", "set it to the file's full path")
	}
	return first, nil
}

// FilesOf is [Files] for another process.
func FilesOf(c *caller.Caller) (files []string) {
	list := c.Getenv("KUBECONFIG")
	if list == "" {
		return []string{defaultFile(c)}
	}
	for _, path := range filepath.SplitList(list) {
		if path != "" {
			files = append(files, c.Path(path))
		}
	}
	return files
}

func defaultFile(c *caller.Caller) string { return filepath.Join(c.KubectlHome(), ".kube", "config") }

// namesOf returns those by which kubectl may know the file, starting with path.
func namesOf(path string) []string {
	names := []string{path}
	for _, other := range slices.Concat(names, Files(), []string{defaultFile(caller.Self())}) {
		if userfile.SameFile(path, other) {
			linked, _ := userfile.Names(other)
			names = append(names, linked...)
		}
	}
	return names
}

func lockOptions(path string) (options userfile.Options) {
	for _, name := range namesOf(path) {
		options.LockFiles = append(options.LockFiles, name+".lock")
	}
	return options
}

// Read returns a kubeconfig to look at.
func Read(path string) (*Document, error) {
	text, err := sys.ReadText(path, maxSize)
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot read the kubeconfig", "check the path and its permissions")
	}
	return parse(path, text)
}

// Rehearse fails as [Edit] would over what the file holds, and writes nothing.
func Rehearse(path string, change func(*Document) error) error {
	d, err := Read(path)
	if err == nil {
		err = change(d)
	}
	if err == nil && d.changed {
		_, err = d.render()
	}
	return err
}

// Edit saves what change does to a kubeconfig, which need not exist. change may
// be called again. beforeSave, if set, is given the old bytes once the new ones
// are known to be right.
func Edit(ctx context.Context, path string, change func(*Document) error, beforeSave func(old []byte) error) error {
	err := userfile.Edit(ctx, path, lockOptions(path), func(old []byte) ([]byte, error) {
		d, err := parse(path, old)
		if err == nil {
			err = change(d)
		}
		if err != nil || !d.changed {
			return old, err
		}
		text, err := d.render()
		if err == nil && beforeSave != nil {
			err = beforeSave(old)
		}
		return text, err
	})
	return userfile.Explain(err, "cannot change the kubeconfig")
}
