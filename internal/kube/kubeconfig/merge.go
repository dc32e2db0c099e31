package kubeconfig

import (
	"cmp"
	"context"
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
)

// Merge adds the entries to a file, and updates those that an earlier merge
// added. Everything else stays, the current context included. It returns the
// name that each was given.
func Merge(ctx context.Context, path string, entries []Entry) (names []string, err error) {
	if dir, _ := filepath.Split(path); dir != "" {
		_ = os.MkdirAll(dir, 0o700) // locking reports a failure
	}
	err = Edit(ctx, path, func(d *Document) error {
		names = nil
		hadContexts, files := len(d.meaning.Contexts) > 0, d.withNeighbours()
		for _, key := range [][2]string{{"apiVersion", "v1"}, {"kind", "Config"}} {
			d.setText(d.unshare(d.root), key[0], key[1])
		}
		for i, entry := range entries {
			if entry.Name, err = chooseName(entry, i, files); err != nil {
				return err
			}
			d.put(entry.over(files))
			names = append(names, entry.Name)
		}
		chosenElsewhere := slices.ContainsFunc(files, func(file *Document) bool { return file.meaning.CurrentContext != "" })
		if len(entries) == 1 && !hadContexts && !chosenElsewhere {
			d.meaning.CurrentContext = names[0]
			d.setText(d.root, "current-context", names[0])
		}
		return nil
	}, nil)
	return names, err
}

// over gives an entry the user's additions to the one that it is about to hide
// in another of kubectl's files.
func (e Entry) over(files []*Document) Entry {
	i := slices.IndexFunc(files, func(file *Document) bool { return file.meaning.AuthInfos[e.Name] != nil })
	if i <= 0 || e.Replace {
		return e
	}
	hidden := files[i].meaning
	e.Endpoint.Namespace = e.namespaceOver(hidden.Contexts[e.Name])
	e.Endpoint, e.Env = e.endpointOver(hidden.Clusters[e.Name]), e.envOver(hidden.AuthInfos[e.Name].Exec)
	return e
}

// put writes an entry over what there is of it, and keeps the user's additions.
func (d *Document) put(e Entry) {
	d.changed = true
	d.putCluster(e)
	d.putUser(e)
	own, body := entryIn(d.meaning.Contexts, e.Name), d.body("context", e.Name)
	own.Cluster, own.AuthInfo, own.Namespace = e.Name, e.Name, e.namespaceOver(own)
	d.setText(body, "cluster", own.Cluster)
	d.setText(body, "user", own.AuthInfo)
	d.setText(body, "namespace", own.Namespace)
}

func entryIn[T any](entries map[string]*T, name string) *T {
	if entries[name] == nil {
		entries[name] = new(T)
	}
	return entries[name]
}

func (e Entry) namespaceOver(old *api.Context) string {
	if old == nil || e.NamespaceIsChosen {
		return e.Endpoint.Namespace
	}
	return cmp.Or(old.Namespace, e.Endpoint.Namespace)
}

// endpointOver keeps the user's own way to the same server.
func (e Entry) endpointOver(old *api.Cluster) kube.Endpoint {
	endpoint := e.Endpoint
	if old != nil && !e.Replace && kube.SameServer(old.Server, endpoint.Server) {
		endpoint.ProxyURL, endpoint.TLSServerName = cmp.Or(endpoint.ProxyURL, old.ProxyURL), cmp.Or(endpoint.TLSServerName, old.TLSServerName)
	}
	return endpoint
}

func (e Entry) envOver(old *api.ExecConfig) (env []Variable) {
	for _, variable := range old.Env {
		if !e.decides(variable.Name) {
			env = append(env, Variable(variable))
		}
	}
	return append(env, e.Env...)
}

func (d *Document) putCluster(e Entry) {
	cluster, body := entryIn(d.meaning.Clusters, e.Name), d.body("cluster", e.Name)
	endpoint := e.endpointOver(cluster)
	cluster.Server, cluster.TLSServerName, cluster.ProxyURL = endpoint.Server, endpoint.TLSServerName, endpoint.ProxyURL
	cluster.CertificateAuthorityData, cluster.CertificateAuthority, cluster.InsecureSkipTLSVerify = []byte(endpoint.CA), "", false
	d.setText(body, "server", cluster.Server)
	d.setText(body, "certificate-authority-data", base64.StdEncoding.EncodeToString(cluster.CertificateAuthorityData))
	d.setText(body, "tls-server-name", cluster.TLSServerName)
	d.setText(body, "proxy-url", cluster.ProxyURL)
	d.set(body, "certificate-authority", nil)
	d.set(body, "insecure-skip-tls-verify", nil)
}

func (d *Document) putUser(e Entry) {
	user, block := entryIn(d.meaning.AuthInfos, e.Name), d.child(d.body("user", e.Name), "exec", yaml.MappingNode)
	old := cmp.Or(user.Exec, &api.ExecConfig{})
	if e.Replace {
		old = &api.ExecConfig{}
	}
	if _, err := exec.LookPath(old.Command); err == nil && filepath.IsAbs(old.Command) && !filepath.IsAbs(e.Command) {
		e.Command = old.Command // some client needed that
	}
	env, was := e.envOver(old), cmp.Or(user.Exec, old)
	user.Exec = &api.ExecConfig{
		APIVersion: execcred.V1, Command: e.Command, Args: e.Args, Env: execEnv(env),
		InteractiveMode: api.IfAvailableExecInteractiveMode, ProvideClusterInfo: true, InstallHint: installHint,
	}
	d.setText(block, "apiVersion", execcred.V1)
	d.setText(block, "command", e.Command)
	if !slices.Equal(was.Args, e.Args) {
		d.set(block, "args", nodeOf(e.Args))
	}
	if len(env) == 0 {
		d.set(block, "env", nil)
	} else if !slices.Equal(was.Env, user.Exec.Env) {
		d.set(block, "env", nodeOf(env))
	}
	d.setText(block, "interactiveMode", ifAvailable)
	d.set(block, "provideClusterInfo", nodeOf(true))
	d.setText(block, "installHint", installHint)
}

func execEnv(variables []Variable) (env []api.ExecEnvVar) {
	for _, variable := range variables {
		env = append(env, api.ExecEnvVar(variable))
	}
	return env
}
