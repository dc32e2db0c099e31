package kubeconfig

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	execapi "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd/api"
	saved "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/transport"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// execExtension is the part of a cluster's entry that kubectl hands to a plugin.
const execExtension = "client.authentication.k8s.io/exec"

// Context is one whose user runs kube-cred.
type Context struct {
	Name string
	// Args and Env are the exec block's.
	Args []string
	Env  []Variable
	// Cluster is what kubectl tells the plugin, which may be nothing.
	Cluster *execapi.Cluster
	// Endpoint is the context's own cluster and namespace. EndpointProblem says
	// why they cannot be used as kubectl would use them.
	Endpoint        kube.Endpoint
	EndpointProblem error
	// ClusterProblem is the EndpointProblem, unless that is only about As.
	ClusterProblem error
	// As is whom kubectl impersonates, or nil.
	As *transport.ImpersonationConfig
	// SkipsTLS says that kubectl does not verify the cluster, which is a ClusterProblem.
	SkipsTLS bool
	// HasOwnCredential says that the user also has a token, password or certificate,
	// which kubectl sends without running the plugin.
	HasOwnCredential bool

	user *api.AuthInfo
}

// CommandPath follows kubectl, for which a relative path starts at the kubeconfig.
func CommandPath(kubeconfig, command string) string {
	if filepath.IsAbs(command) || !strings.ContainsRune(command, filepath.Separator) {
		return command
	}
	path, _ := filepath.Abs(filepath.Join(filepath.Dir(kubeconfig), command))
	return path
}

// CheckExec says why kubectl could not run the exec block, if it could not. A
// command without a path is left to the PATH of whoever runs it.
func (c *Context) CheckExec() error {
	block, command := c.user.Exec, CommandPath(c.user.LocationOfOrigin, c.user.Exec.Command)
	problem := func(text, hint string) error {
		return fault.New(fault.Usage, fmt.Sprintf("the context %q: %s", c.Name, text), hint)
	}
	switch {
	case !execcred.Supports(block.APIVersion):
		return problem("kubectl refuses its exec block's apiVersion", "write "+execcred.V1)
	case block.InteractiveMode == "":
		return problem("kubectl refuses an exec block of v1 that has no interactiveMode", "add interactiveMode: IfAvailable")
	case !filepath.IsAbs(command):
		return nil
	}
	if _, err := exec.LookPath(command); err != nil {
		return problem("kubectl cannot run "+command, "in the kubeconfig, set its user's command to where kube-cred is now")
	}
	return nil
}

// Contexts returns those that use kube-cred, by name.
func (v *View) Contexts() (contexts []*Context) {
	for _, name := range v.Names() {
		if RunsUs(v.config.AuthInfos[v.config.Contexts[name].AuthInfo]) {
			contexts = append(contexts, v.context(name, v.config.Contexts[name]))
		}
	}
	return contexts
}

// Context returns one by name.
func (v *View) Context(name string) (*Context, error) {
	found, err := v.lookUp(name)
	if err != nil {
		return nil, err
	}
	if user := v.config.AuthInfos[found.AuthInfo]; !RunsUs(user) {
		hint := "name a target, or another context: `kube-cred targets` lists them"
		if user.Exec != nil || user.AuthProvider != nil {
			hint = "`" + shell.Join(Command, "adopt", "--kube-context", name) + "` switches it, with --wrap if no source replaces its plugin"
		}
		return nil, fault.New(fault.Usage, fmt.Sprintf("the context %q does not use kube-cred", name), hint)
	}
	return v.context(name, found), nil
}

// ContextsByUser returns the names of each user's contexts.
func (v *View) ContextsByUser() map[User][]string {
	contexts := map[User][]string{}
	for _, name := range v.Names() {
		userName := v.config.Contexts[name].AuthInfo
		if user := v.config.AuthInfos[userName]; user != nil {
			key := User{user.LocationOfOrigin, userName}
			contexts[key] = append(contexts[key], name)
		}
	}
	return contexts
}

// User names one by the file that defines it.
type User struct{ File, Name string }

// ContextWith returns one of [View.Names] as it would be with this exec block for its user.
func (v *View) ContextWith(name string, exec *api.ExecConfig) *Context {
	found := v.config.Contexts[name]
	user := *v.config.AuthInfos[found.AuthInfo]
	user.Exec = exec
	return v.contextOf(name, found, &user)
}

func (v *View) context(name string, found *api.Context) *Context {
	return v.contextOf(name, found, v.config.AuthInfos[found.AuthInfo])
}

func (v *View) contextOf(name string, found *api.Context, user *api.AuthInfo) *Context {
	cluster := v.config.Clusters[found.Cluster]
	c := &Context{Name: name, Args: user.Exec.Args, user: user}
	for _, variable := range user.Exec.Env {
		c.Env = append(c.Env, Variable(variable))
	}
	if cluster == nil {
		cluster = &api.Cluster{}
	}
	read := fileReader(func(path string) ([]byte, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(cluster.LocationOfOrigin), path)
		}
		return sys.ReadText(path, maxSize)
	})
	c.Endpoint, c.ClusterProblem = read.endpoint([]saved.NamedCluster{{Name: found.Cluster, Cluster: saved.Cluster{
		Server: cluster.Server, TLSServerName: cluster.TLSServerName, ProxyURL: cluster.ProxyURL, InsecureSkipTLSVerify: cluster.InsecureSkipTLSVerify,
		CertificateAuthority: cluster.CertificateAuthority, CertificateAuthorityData: cluster.CertificateAuthorityData,
	}}}, found.Cluster)
	c.Endpoint.Namespace, c.SkipsTLS = found.Namespace, cluster.InsecureSkipTLSVerify && fault.Is(c.ClusterProblem, fault.Refused)
	c.As, c.HasOwnCredential = impersonationOf(user), hasOwnCredential(user)
	if c.ClusterProblem == nil {
		_, c.ClusterProblem = kube.ServerURL(c.Endpoint.Server)
	}
	if c.ClusterProblem != nil {
		c.ClusterProblem = fault.New(fault.Usage, fmt.Sprintf("the context %q: %v", name, c.ClusterProblem), "give its cluster an https server and, unless a public CA signed it, a CA")
		c.EndpointProblem = c.ClusterProblem
	} else if c.As != nil {
		c.EndpointProblem = fault.New(fault.Refused, fmt.Sprintf("the context %q impersonates another user, and this command would act as the real one", name), "use a context without `as` settings")
	}
	if user.Exec.ProvideClusterInfo && cluster.Server != "" {
		ca, _ := read.value(cluster.CertificateAuthorityData, cluster.CertificateAuthority, "")
		c.Cluster = &execapi.Cluster{
			Server: cluster.Server, TLSServerName: cluster.TLSServerName, InsecureSkipTLSVerify: cluster.InsecureSkipTLSVerify,
			CertificateAuthorityData: []byte(ca), ProxyURL: cluster.ProxyURL, DisableCompression: cluster.DisableCompression,
		}
		if extension, ok := cluster.Extensions[execExtension].(*runtime.Unknown); ok {
			c.Cluster.Config.Raw = extension.Raw
		}
	}
	return c
}

func impersonationOf(user *api.AuthInfo) *transport.ImpersonationConfig {
	if user.Impersonate == "" && user.ImpersonateUID == "" && len(user.ImpersonateGroups) == 0 {
		return nil
	}
	return &transport.ImpersonationConfig{UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups, Extra: user.ImpersonateUserExtra}
}

func hasOwnCredential(user *api.AuthInfo) bool {
	hasCertificate := (user.ClientCertificate != "" || len(user.ClientCertificateData) > 0) && (user.ClientKey != "" || len(user.ClientKeyData) > 0)
	return user.Token != "" || user.TokenFile != "" || user.Username != "" || hasCertificate
}
