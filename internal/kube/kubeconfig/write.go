package kubeconfig

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// generatedKeys are all that [Generate] writes, by where they stand.
var generatedKeys = map[string][]string{
	"":         {"apiVersion", "kind", "clusters", "users", "contexts", "current-context"},
	"clusters": {"name", "cluster"}, "users": {"name", "user"}, "contexts": {"name", "context"},
	"cluster": {"server", "certificate-authority-data", "tls-server-name", "proxy-url"},
	"context": {"cluster", "user", "namespace"},
	"user":    {"exec"},
	"exec":    {"apiVersion", "command", "args", "env", "interactiveMode", "provideClusterInfo", "installHint"},
	"env":     {"name", "value"},
}

// Write saves the entries as the whole file. It replaces only what an earlier
// Write could have left there, and keeps a context's namespace as [Merge] does.
func Write(ctx context.Context, path string, entries []Entry) error {
	if userfile.IsStream(path) {
		text, err := Generate(entries)
		if err == nil {
			err = userfile.Write(ctx, path, text, userfile.Options{}, nil)
		}
		return userfile.Explain(err, "cannot write the kubeconfig")
	}
	err := userfile.Edit(ctx, path, lockOptions(path), func(old []byte) ([]byte, error) {
		d, err := parse(path, old)
		if err != nil {
			return nil, err
		}
		if what := d.usersOwn(entries); what != "" {
			return nil, fault.New(fault.Usage, fmt.Sprintf("%s has %s, which would be lost", path, what), "add --merge, or name another file")
		}
		kept := slices.Clone(entries)
		for i, entry := range kept {
			kept[i].Endpoint.Namespace = entry.namespaceOver(d.meaning.Contexts[entry.Name])
		}
		return Generate(kept)
	})
	return userfile.Explain(err, "cannot write the kubeconfig")
}

// usersOwn names something in the file that the entries would not bring back.
func (d *Document) usersOwn(entries []Entry) string {
	config := d.meaning
	for _, name := range slices.Sorted(maps.Keys(config.AuthInfos)) {
		if !isGenerated(config.AuthInfos[name]) {
			return fmt.Sprintf("the user %q", name)
		}
		for _, variable := range config.AuthInfos[name].Exec.Env {
			if !slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == name && e.decides(variable.Name) }) {
				return fmt.Sprintf("the variable %q of the user %q", variable.Name, name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.Clusters)) {
		if config.AuthInfos[name] == nil {
			return fmt.Sprintf("the cluster %q", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.Contexts)) {
		if c := config.Contexts[name]; c.Cluster != name || c.AuthInfo != name || config.AuthInfos[name] == nil {
			return fmt.Sprintf("the context %q", name)
		}
	}
	if key := foreignKey(d.root, ""); key != nil {
		return fmt.Sprintf("a setting of yours on line %d", key.Line)
	}
	if len(d.comments) > 0 {
		return "a comment"
	}
	return ""
}

// isGenerated tells our own users from adopted ones.
func isGenerated(user *api.AuthInfo) bool {
	return RunsUs(user) && user.Exec.APIVersion == execcred.V1 && user.Exec.InstallHint == installHint && user.Exec.ProvideClusterInfo
}

// foreignKey passes over the empty settings that kubectl adds when it saves.
func foreignKey(node *yaml.Node, within string) *yaml.Node {
	for _, item := range itemsAt(node) {
		if key := foreignKey(item, within); key != nil {
			return key
		}
	}
	for _, m := range members(node) {
		key, value := followed(m.key), followed(m.value)
		if isEmpty := textfile.IsNull(value) || value.Value == "" && len(value.Content) == 0; !isEmpty && !slices.Contains(generatedKeys[within], key.Value) {
			return key
		}
		if key := foreignKey(value, key.Value); key != nil {
			return key
		}
	}
	return nil
}
