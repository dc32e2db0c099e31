// Package execcred speaks client-go's exec credential protocol, in v1 and
// v1beta1. The two have the same fields, so v1's types serve both.
package execcred

import (
	"bytes"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/yaml"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	v1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// The protocol's versions, and the variable that carries a request.
const (
	V1       = "client.authentication.k8s.io/v1"
	V1beta1  = "client.authentication.k8s.io/v1beta1"
	Variable = "KUBERNETES_EXEC_INFO"

	kind = "ExecCredential"
)

// Supports reports whether kube-cred speaks this version.
func Supports(apiVersion string) bool { return apiVersion == V1 || apiVersion == V1beta1 }

// Request is what a client asks of a plugin.
type Request struct {
	APIVersion  string
	Interactive bool
	// Cluster comes only from a kubeconfig with provideClusterInfo.
	Cluster *v1.Cluster
	// FromClient is false when the variable was unset, as on a command line.
	FromClient bool
}

// ParseRequest reads [Variable]. Without it, v1beta1 is wanted, and the call is
// interactive on a terminal.
func ParseRequest(info string, terminal bool) (Request, error) {
	if info == "" {
		return Request{APIVersion: V1beta1, Interactive: terminal}, nil
	}
	var asked v1.ExecCredential
	if json.Unmarshal([]byte(info), &asked) != nil {
		return Request{}, fault.New(fault.Usage, Variable+" is not an ExecCredential in JSON", "unset it: kubectl and Terraform set it themselves")
	}
	if !Supports(asked.APIVersion) {
		return Request{}, fault.New(fault.Usage, fmt.Sprintf("the exec API version %q is not supported", suggest.Word(asked.APIVersion)), "set the exec block's apiVersion to "+V1+" or "+V1beta1)
	}
	return Request{APIVersion: asked.APIVersion, Interactive: asked.Spec.Interactive, Cluster: asked.Spec.Cluster, FromClient: true}, nil
}

// String returns the request as [Variable] holds it.
func (r Request) String() string {
	return string(encode(r.APIVersion, v1.ExecCredentialSpec{Cluster: r.Cluster, Interactive: r.Interactive}, nil))
}

// Endpoint returns what the client said of its cluster.
func (r Request) Endpoint() kube.Endpoint {
	if r.Cluster == nil {
		return kube.Endpoint{}
	}
	return kube.Endpoint{Server: r.Cluster.Server, CA: string(r.Cluster.CertificateAuthorityData), TLSServerName: r.Cluster.TLSServerName, ProxyURL: r.Cluster.ProxyURL}
}

// For returns the request that a client makes with our kubeconfig for the endpoint.
func For(endpoint kube.Endpoint, interactive bool) Request {
	return Request{APIVersion: V1, Interactive: interactive, Cluster: &v1.Cluster{
		Server: endpoint.Server, CertificateAuthorityData: []byte(endpoint.CA), TLSServerName: endpoint.TLSServerName, ProxyURL: endpoint.ProxyURL,
	}}
}

// Render returns the answer to print.
func Render(apiVersion string, c kube.Credential) []byte {
	return append(encode(apiVersion, v1.ExecCredentialSpec{}, &v1.ExecCredentialStatus{
		ExpirationTimestamp: &metav1.Time{Time: c.Expires}, Token: c.Token, ClientCertificateData: c.Certificate, ClientKeyData: c.Key,
	}), '\n')
}

func encode(apiVersion string, spec v1.ExecCredentialSpec, status *v1.ExecCredentialStatus) []byte {
	// Nothing in these types can fail to encode.
	text, _ := json.Marshal(v1.ExecCredential{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}, Spec: spec, Status: status})
	return text
}

// ParseAnswer reads what the named plugin printed. Its errors quote none of it.
func ParseAnswer(plugin string, output []byte) (kube.Credential, error) {
	var answer v1.ExecCredential
	bad := func(what string) (kube.Credential, error) {
		return kube.Credential{}, fault.New(fault.Other, plugin+" printed "+what, "run it by hand: it must print one ExecCredential in JSON or YAML, and nothing else")
	}
	switch {
	case yaml.NewYAMLOrJSONDecoder(bytes.NewReader(output), len(output)).Decode(&answer) != nil || answer.Kind != kind:
		return bad("something other than an ExecCredential")
	case answer.APIVersion != V1 && answer.APIVersion != V1beta1:
		return bad("an ExecCredential that is neither v1 nor v1beta1")
	case answer.Status == nil || answer.Status.Token == "" && answer.Status.ClientCertificateData == "":
		return bad("neither a token nor a certificate")
	case (answer.Status.ClientCertificateData == "") != (answer.Status.ClientKeyData == ""):
		return bad("half of a certificate and key pair")
	}
	credential := kube.Credential{Token: answer.Status.Token, Certificate: answer.Status.ClientCertificateData, Key: answer.Status.ClientKeyData}
	if expires := answer.Status.ExpirationTimestamp; expires != nil {
		credential.Expires = expires.Time
	}
	return credential, nil
}
