package kubeconfig

import (
	"bytes"
	"encoding/base64"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Command is the plugin's name in an exec block.
const Command = "kube-cred"

const (
	installHint = "kube-cred and kube-credd must be on PATH."
	ifAvailable = "IfAvailable"
)

// Entry is a context with a cluster and a user of the same name.
type Entry struct {
	Name     string
	Endpoint kube.Endpoint
	// The user is the exec block Command, Args and Env, or else Token.
	Command string
	Args    []string
	Env     []Variable
	Token   string
	// WithoutClusterInfo keeps the client from telling the plugin its cluster.
	WithoutClusterInfo bool

	// The rest says how it meets an entry that a file already has.

	// NamespaceIsChosen makes the endpoint's namespace win over that context's.
	NamespaceIsChosen bool
	// Unset lists the variables that an earlier merge may have set, and this does not.
	Unset []string
	// Exact says that Args and Env can mean only one cluster. Another server
	// under the same ones is then that cluster, made anew.
	Exact bool
	// OtherNames are tried in turn if Name is another cluster's.
	OtherNames []string
	// Replace takes Name from another cluster, and keeps no variable of the old entry.
	Replace bool
}

// decides reports whether a variable is the entry's, and not the user's.
func (e Entry) decides(variable string) bool {
	named := func(name string) bool { return caller.SameVariable(name, variable) }
	return slices.ContainsFunc(e.Unset, named) || slices.ContainsFunc(e.Env, func(v Variable) bool { return named(v.Name) })
}

// Variable is one that an exec block sets.
type Variable struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

// These mirror client-go's types, which would print every empty field as null.
type (
	config struct {
		APIVersion     string  `yaml:"apiVersion"`
		Kind           string  `yaml:"kind"`
		Clusters       []named `yaml:"clusters"`
		Users          []named `yaml:"users"`
		Contexts       []named `yaml:"contexts"`
		CurrentContext string  `yaml:"current-context,omitempty"`
	}
	named struct {
		Name    string        `yaml:"name"`
		Cluster *clusterEntry `yaml:"cluster,omitempty"`
		User    *userEntry    `yaml:"user,omitempty"`
		Context *contextEntry `yaml:"context,omitempty"`
	}
	clusterEntry struct {
		Server        string `yaml:"server"`
		CAData        string `yaml:"certificate-authority-data,omitempty"`
		TLSServerName string `yaml:"tls-server-name,omitempty"`
		ProxyURL      string `yaml:"proxy-url,omitempty"`
	}
	userEntry struct {
		Token string     `yaml:"token,omitempty"`
		Exec  *execBlock `yaml:"exec,omitempty"`
	}
	execBlock struct {
		APIVersion         string     `yaml:"apiVersion"`
		Command            string     `yaml:"command"`
		Args               []string   `yaml:"args"`
		Env                []Variable `yaml:"env,omitempty"`
		InteractiveMode    string     `yaml:"interactiveMode"`
		ProvideClusterInfo bool       `yaml:"provideClusterInfo"`
		InstallHint        string     `yaml:"installHint,omitempty"`
	}
	contextEntry struct {
		Cluster   string `yaml:"cluster"`
		User      string `yaml:"user"`
		Namespace string `yaml:"namespace,omitempty"`
	}
)

// Generate returns a kubeconfig. Only a single entry becomes the current
// context: a backend that silently opens the wrong cluster sees empty state.
func Generate(entries []Entry) ([]byte, error) {
	c := config{APIVersion: "v1", Kind: "Config"}
	for _, e := range entries {
		user := &userEntry{Token: e.Token}
		if e.Command != "" {
			user.Exec = &execBlock{
				APIVersion: execcred.V1, Command: e.Command, Args: e.Args, Env: e.Env,
				InteractiveMode: ifAvailable, ProvideClusterInfo: !e.WithoutClusterInfo, InstallHint: installHint,
			}
		}
		c.Users = append(c.Users, named{Name: e.Name, User: user})
		c.Contexts = append(c.Contexts, named{Name: e.Name, Context: &contextEntry{Cluster: e.Name, User: e.Name, Namespace: e.Endpoint.Namespace}})
		c.Clusters = append(c.Clusters, named{Name: e.Name, Cluster: &clusterEntry{
			Server: e.Endpoint.Server, CAData: base64.StdEncoding.EncodeToString([]byte(e.Endpoint.CA)),
			TLSServerName: e.Endpoint.TLSServerName, ProxyURL: e.Endpoint.ProxyURL,
		}})
	}
	if len(entries) == 1 {
		c.CurrentContext = entries[0].Name
	}
	return encode(nodeOf(c))
}

// encode indents as kubectl does.
func encode(node *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(node); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}
