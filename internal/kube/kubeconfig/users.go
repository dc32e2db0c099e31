package kubeconfig

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// UserNames returns the users in the file's order.
func (d *Document) UserNames() (names []string) {
	for _, item := range itemsAt(d.root, "users") {
		if name := textAt(item, "name"); d.meaning.AuthInfos[name] != nil {
			names = append(names, name)
		}
	}
	return names
}

// User returns a copy of the user as it is now, or nil.
func (d *Document) User(name string) *api.AuthInfo { return d.meaning.AuthInfos[name].DeepCopy() }

// RunsUs reports whether the user's plugin is kube-cred.
func RunsUs(user *api.AuthInfo) bool {
	return user != nil && user.Exec != nil && sys.ProgramName(user.Exec.Command) == Command
}

// Switch makes kube-cred a user's plugin, in place of another or of an
// auth-provider. The plugin's env and other settings stay.
func (d *Document) Switch(name, command string, args []string) {
	d.changed = true
	user, body := d.meaning.AuthInfos[name], d.body("user", name)
	if user.Exec == nil {
		user.AuthProvider, user.Exec = nil, &api.ExecConfig{ProvideClusterInfo: true}
		d.set(body, "auth-provider", nil)
		d.set(body, "exec", nodeOf(execBlock{APIVersion: execcred.V1beta1, Command: command, Args: args, InteractiveMode: ifAvailable, ProvideClusterInfo: true}))
	}
	exec, block := user.Exec, d.child(body, "exec", yaml.MappingNode)
	exec.Command = command
	d.setText(block, "command", command)
	if !slices.Equal(exec.Args, args) {
		exec.Args = args
		d.set(block, "args", nodeOf(args))
	}
	if !execcred.Supports(exec.APIVersion) { // kubectl dropped v1alpha1 in 1.24
		exec.APIVersion, exec.InteractiveMode = execcred.V1beta1, cmp.Or(exec.InteractiveMode, api.IfAvailableExecInteractiveMode)
		d.setText(block, "apiVersion", exec.APIVersion)
	}
	if exec.InstallHint != "" {
		exec.InstallHint = installHint
		d.setText(block, "installHint", installHint)
	}
}

// AddVariable adds one that the user's exec block lacks.
func (d *Document) AddVariable(name string, variable Variable) {
	exec := d.meaning.AuthInfos[name].Exec
	exec.Env, d.changed = append(exec.Env, api.ExecEnvVar(variable)), true
	env := d.child(d.child(d.body("user", name), "exec", yaml.MappingNode), "env", yaml.SequenceNode)
	env.Content = append(env.Content, nodeOf(variable))
}

// RemoveVariable undoes [Document.AddVariable].
func (d *Document) RemoveVariable(name, variable string) {
	exec, block := d.meaning.AuthInfos[name].Exec, d.child(d.body("user", name), "exec", yaml.MappingNode)
	exec.Env, d.changed = slices.DeleteFunc(exec.Env, func(v api.ExecEnvVar) bool { return caller.SameVariable(v.Name, variable) }), true
	env := d.child(block, "env", yaml.SequenceNode)
	isIt := func(item *yaml.Node) bool { return textAt(item, "name") == variable }
	for _, item := range env.Content {
		if isIt(item) {
			d.discard(item)
		}
	}
	if env.Content = slices.DeleteFunc(env.Content, isIt); len(exec.Env) == 0 {
		exec.Env = nil
		d.set(block, "env", nil)
	}
}

// SwitchBack takes what [Document.Switch] replaced from an earlier copy of the
// file, and keeps the user's other settings as they are now.
func (d *Document) SwitchBack(name string, earlier *Document) {
	d.changed = true
	user, body := d.meaning.AuthInfos[name], d.body("user", name)
	was, wasBody := earlier.User(name), get(earlier.index.find(get(earlier.root, "users"), name), "user")
	if was.Exec == nil {
		user.AuthProvider, user.Exec = was.AuthProvider, nil
		d.set(body, "exec", nil)
		d.set(body, "auth-provider", spelledOut(get(wasBody, "auth-provider")))
		return
	}
	exec, block := user.Exec, d.child(body, "exec", yaml.MappingNode)
	restore := func(key string) { d.set(block, key, spelledOut(get(wasBody, "exec", key))) }
	exec.Command = was.Exec.Command
	restore("command")
	if !slices.Equal(exec.Args, was.Exec.Args) {
		exec.Args = was.Exec.Args
		restore("args")
	}
	if !execcred.Supports(was.Exec.APIVersion) && exec.APIVersion == execcred.V1beta1 {
		exec.APIVersion = was.Exec.APIVersion
		restore("apiVersion")
		if get(block, "interactiveMode") == nil && was.Exec.InteractiveMode == "" { // its default goes with the version
			exec.InteractiveMode = ""
		}
	}
	if exec.InstallHint == installHint {
		exec.InstallHint = was.Exec.InstallHint
		restore("installHint")
	}
}
