package kubeconfig

import (
	"fmt"
	"slices"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

// withNeighbours returns the file and those that kubectl reads together with
// it, in which a name hides another of its kind.
func (d *Document) withNeighbours() []*Document {
	files, isThis := []*Document{d}, func(path string) bool { return userfile.SameFile(path, d.path) }
	if !slices.ContainsFunc(Files(), isThis) {
		return files
	}
	for _, path := range slices.DeleteFunc(Files(), isThis) {
		if neighbour, err := Read(path); err == nil { // kubectl reports the others
			files = append(files, neighbour)
		}
	}
	return files
}

// nameUse is what a name means for an entry that wants it.
type nameUse int

// Across files, the greatest counts.
const (
	free nameUse = iota
	sameCluster
	otherCluster
	notOurs
)

// NameTakenError is the cause when a merge is refused for one entry's name.
type NameTakenError struct {
	// Entry indexes those that were to be merged.
	Entry int
	by    string
}

func (e *NameTakenError) Error() string { return e.by }

// chooseName prefers the name that the entry's cluster already has, so that a
// merge can be repeated.
func chooseName(e Entry, index int, files []*Document) (string, error) {
	taken := func(by, hint string) error {
		return fault.Wrap(fault.Usage, &NameTakenError{index, by}, "the name is taken", hint)
	}
	names := append([]string{e.Name}, e.OtherNames...)
	uses, holders := make([]nameUse, len(names)), make([]*Document, len(names))
	for i, name := range names {
		for _, file := range files {
			if s := file.useOf(name, e); s > uses[i] {
				uses[i], holders[i] = s, file
			}
		}
	}
	if uses[0] == otherCluster && e.Replace {
		return e.Name, nil
	}
	if i := slices.Index(uses, sameCluster); i >= 0 {
		return names[i], nil
	}
	if uses[0] == notOurs {
		return "", taken(fmt.Sprintf("%s already has a context, user or cluster named %q that kube-cred did not write", holders[0].path, e.Name), "choose another name with --name, or remove that entry")
	}
	if i := slices.Index(uses, free); i >= 0 {
		return names[i], nil
	}
	return "", taken(fmt.Sprintf("the context %q in %s is for another cluster, at %s", e.Name, holders[0].path, holders[0].meaning.Clusters[e.Name].Server),
		"choose another name with --name, or add --replace if this cluster takes that one's place")
}

func (d *Document) useOf(name string, e Entry) nameUse {
	cluster, user, context := d.meaning.Clusters[name], d.meaning.AuthInfos[name], d.meaning.Contexts[name]
	switch {
	case cluster == nil && user == nil && context == nil:
		return free
	case !RunsUs(user), context != nil && (context.Cluster != name || context.AuthInfo != name):
		return notOurs
	case cluster == nil || kube.SameServer(cluster.Server, e.Endpoint.Server) || e.Exact && e.asksAs(user.Exec):
		return sameCluster
	}
	return otherCluster
}

// asksAs reports whether an exec block asks for the entry's very target.
func (e Entry) asksAs(exec *api.ExecConfig) bool {
	recorded := slices.DeleteFunc(slices.Clone(exec.Env), func(v api.ExecEnvVar) bool { return !e.decides(v.Name) })
	return slices.Equal(exec.Args, e.Args) && slices.Equal(recorded, execEnv(e.Env))
}
