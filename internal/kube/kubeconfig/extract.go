// Package kubeconfig reads, writes, merges and rewrites kubeconfig files.
package kubeconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	api "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// Extract returns the credential and endpoint of one context: the named one,
// else the current one, else the only one. readFile opens the files that the
// kubeconfig names; if it is nil, only inline data is accepted.
func Extract(data []byte, context string, readFile func(path string) ([]byte, error)) (kube.Credential, error) {
	if err := textfile.CheckYAMLSize(data); err != nil {
		return kube.Credential{}, fault.New(fault.Usage, "the kubeconfig has "+err.Error(), "keep one context: `kubectl config view --minify --flatten` prints it")
	}
	var config api.Config
	if err := yaml.Unmarshal(data, &config); err != nil {
		return kube.Credential{}, malformed(data, err)
	}
	chosen, err := chooseContext(config, context)
	if err != nil {
		return kube.Credential{}, err
	}
	userIndex := slices.IndexFunc(config.AuthInfos, func(u api.NamedAuthInfo) bool { return u.Name == chosen.AuthInfo })
	if userIndex < 0 {
		return kube.Credential{}, fault.New(fault.NotFound, fmt.Sprintf("the kubeconfig has no user %q", chosen.AuthInfo), "add that user, or choose another context")
	}
	files := fileReader(readFile)
	credential, err := files.credential(config.AuthInfos[userIndex])
	if err != nil {
		return kube.Credential{}, err
	}
	if credential.Endpoint, err = files.endpoint(config.Clusters, chosen.Cluster); err != nil {
		credential.EndpointProblem = fault.From(err)
	}
	credential.Endpoint.Namespace = chosen.Namespace
	return credential, nil
}

func chooseContext(config api.Config, name string) (api.Context, error) {
	if len(config.Contexts) == 0 {
		return api.Context{}, fault.New(fault.NotFound, "the kubeconfig has no contexts", "wait for whatever writes it to finish")
	}
	name = norm.NFC.String(cmp.Or(name, config.CurrentContext)) // an accent can be saved in two ways
	var names []string
	for _, context := range config.Contexts {
		if norm.NFC.String(context.Name) == name || name == "" && len(config.Contexts) == 1 {
			return context.Context, nil
		}
		names = append(names, context.Name)
	}
	choices := "its contexts are " + strings.Join(names, ", ")
	if name == "" {
		return api.Context{}, fault.New(fault.Usage, "the kubeconfig has several contexts and no current one", "set --context or current-context; "+choices)
	}
	return api.Context{}, fault.New(fault.NotFound, fmt.Sprintf("the kubeconfig has no context %q", name), suggest.Hint(name, names, "", choices))
}

type fileReader func(path string) ([]byte, error)

// value returns inline data, or else the content of the file that key names.
func (read fileReader) value(inline []byte, path, key string) (string, error) {
	if len(inline) > 0 || path == "" {
		return string(inline), nil
	}
	if read == nil {
		return "", fault.New(fault.Refused, "the kubeconfig names a local file in "+key+", and may hold only inline data", "store the output of `kubectl config view --minify --flatten`, with any token inline")
	}
	data, err := read(path)
	if err != nil {
		return "", fault.Wrap(fault.NotFound, err, "cannot read the kubeconfig's "+key, "restore that file, or put its content inline")
	}
	return string(data), nil
}

func (read fileReader) credential(named api.NamedAuthInfo) (kube.Credential, error) {
	user := named.AuthInfo
	refuse := func(what, hint string) (kube.Credential, error) {
		return kube.Credential{}, fault.New(fault.Refused, fmt.Sprintf("the kubeconfig's user %q %s", named.Name, what), hint)
	}
	switch {
	case user.Exec != nil || user.AuthProvider != nil:
		return refuse("runs a plugin (exec or auth-provider)", "use that plugin's own source: `kube-cred eks`, `kube-cred gke` or `kube-cred exec -- COMMAND`")
	case user.Impersonate != "" || user.ImpersonateUID != "" || len(user.ImpersonateGroups) > 0:
		return refuse("impersonates another, which a credential cannot carry", "remove its `as` settings, and impersonate in the client")
	case user.TokenFile != "" && read != nil:
		user.Token = "" // as in client-go, the file wins
	}
	token, err := read.value([]byte(user.Token), user.TokenFile, "tokenFile")
	if err != nil {
		return kube.Credential{}, err
	}
	certificate, err := read.value(user.ClientCertificateData, user.ClientCertificate, "client-certificate")
	if err != nil {
		return kube.Credential{}, err
	}
	key, err := read.value(user.ClientKeyData, user.ClientKey, "client-key")
	if err != nil {
		return kube.Credential{}, err
	}
	credential := kube.Credential{Token: strings.TrimSpace(token), Stored: true, Subject: named.Name}
	credential.Certificate, _ = pemtext.Clean(certificate)
	credential.Key, _ = pemtext.Clean(key)
	if certificate+key != "" && (credential.Certificate == "" || credential.Key == "") {
		return kube.Credential{}, fault.New(fault.Usage, fmt.Sprintf("the kubeconfig's user %q lacks a PEM certificate or its key", named.Name), "give both client-certificate-data and client-key-data")
	}
	if credential.Token == "" && credential.Certificate == "" {
		return kube.Credential{}, fault.New(fault.NotFound, fmt.Sprintf("the kubeconfig's user %q has no token or client certificate", named.Name), "choose a context whose user has one")
	}
	return credential, nil
}

func (read fileReader) endpoint(clusters []api.NamedCluster, name string) (kube.Endpoint, error) {
	index := slices.IndexFunc(clusters, func(c api.NamedCluster) bool { return c.Name == name })
	if index < 0 || clusters[index].Cluster.Server == "" {
		return kube.Endpoint{}, fault.New(fault.NotFound, fmt.Sprintf("the kubeconfig has no server for cluster %q", name), "add it, or set --server")
	}
	cluster := clusters[index].Cluster
	endpoint := kube.Endpoint{Server: strings.TrimSpace(cluster.Server), TLSServerName: cluster.TLSServerName, ProxyURL: cluster.ProxyURL}
	text, err := read.value(cluster.CertificateAuthorityData, cluster.CertificateAuthority, "certificate-authority")
	if err != nil {
		return endpoint, err
	}
	var valid bool
	endpoint.CA, valid = pemtext.CA(text)
	switch {
	case text != "" && !valid:
		return endpoint, fault.New(fault.Usage, fmt.Sprintf("the CA of the kubeconfig's cluster %q is not PEM", name), "correct it, or set --certificate-authority")
	case text == "" && cluster.InsecureSkipTLSVerify:
		return endpoint, fault.New(fault.Refused, fmt.Sprintf("the kubeconfig's cluster %q skips TLS verification, which kube-cred never does", name), "set --certificate-authority, and --tls-server-name if the certificate is for another name")
	}
	return endpoint, nil
}
