package kubeconfig

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/kube-cred/kube-cred/internal/execcred"
	"github.com/kube-cred/kube-cred/internal/fault"
)

// Plugin is the part of an exec block that adoption changes.
type Plugin struct {
	APIVersion, Command string
	Args                []string
}

// Change is what adoption did with a user that runs one of the official tools.
type Change struct {
	User          string
	Before, After Plugin
	// Skipped is why the user was left alone, if it was.
	Skipped error
}

// Adoption is the outcome for one file.
type Adoption struct {
	Changes []Change
	// Backup is the copy of the original, if the file was rewritten.
	Backup string
}

// Adopt points the file's EKS and GKE users at kube-cred. check says whether
// kube-cred accepts a command line.
func Adopt(path string, dryRun bool, check func(args []string) error) (Adoption, error) {
	var adoption Adoption
	if !dryRun {
		unlock, err := lock(path)
		if err != nil {
			return adoption, err
		}
		defer unlock()
	}
	d, err := load(path)
	if err != nil {
		return adoption, err
	}
	changed := false
	for _, user := range itemsAt(d.root, "users") {
		block := get(user, "user", "exec")
		change := Change{User: textAt(user, "name"), Before: pluginOf(block)}
		var env []Variable
		for _, variable := range itemsAt(block, "env") {
			env = append(env, Variable{Name: textAt(variable, "name"), Value: textAt(variable, "value")})
		}
		args, err := translate(filepath.Base(change.Before.Command), change.Before.Args, env)
		if args == nil && err == nil {
			continue
		}
		if err == nil {
			err = check(args)
		}
		if change.Skipped = err; err == nil {
			change.After, changed = rewrite(block, change.Before, args), true
		}
		adoption.Changes = append(adoption.Changes, change)
	}
	if !changed || dryRun {
		return adoption, nil
	}
	if adoption.Backup, err = backUp(path); err != nil {
		return adoption, fault.Wrap(fault.Other, err, "cannot keep a copy of the kubeconfig, so it is unchanged", "check that its directory is writable")
	}
	return adoption, d.save()
}

func pluginOf(block *yaml.Node) Plugin {
	plugin := Plugin{APIVersion: textAt(block, "apiVersion"), Command: textAt(block, "command")}
	for _, arg := range itemsAt(block, "args") {
		plugin.Args = append(plugin.Args, textAt(arg))
	}
	return plugin
}

func rewrite(block *yaml.Node, before Plugin, args []string) Plugin {
	set(block, "command", scalar(Command))
	if !slices.Equal(args, before.Args) {
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, arg := range args {
			list.Content = append(list.Content, scalar(arg))
		}
		set(block, "args", list)
	}
	if before.APIVersion != execcred.V1 && before.APIVersion != execcred.V1beta1 { // kubectl dropped v1alpha1 in 1.24
		set(block, "apiVersion", scalar(execcred.V1beta1))
	}
	if get(block, "installHint") != nil {
		set(block, "installHint", scalar(installHint))
	}
	return pluginOf(block)
}

// backUp copies the file's bytes under a name that no earlier copy has.
func backUp(path string) (string, error) {
	original, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for n := 1; ; n++ {
		name := path + ".before-kube-cred"
		if n > 1 {
			name += "." + strconv.Itoa(n)
		}
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		_, err = file.Write(original)
		return name, errors.Join(err, file.Sync(), file.Close())
	}
}
