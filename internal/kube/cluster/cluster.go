// Package cluster asks a Kubernetes API server about a credential.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/transport"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/remote"
)

const maxReply = 1 << 20

// The hints that name a target's flags, which a context does not take.
const (
	CAHint     = "give its CA with --certificate-authority, and --tls-server-name if its certificate is for another name"
	ServerHint = "check --server"
)

// TransportConfig describes a connection that always verifies the server, and
// presents the credential, if it is not zero.
func TransportConfig(endpoint kube.Endpoint, credential kube.Credential) (*transport.Config, error) {
	config := &transport.Config{
		BearerToken: credential.Token,
		TLS: transport.TLSConfig{
			CAData: []byte(endpoint.CA), ServerName: endpoint.TLSServerName,
			CertData: []byte(credential.Certificate), KeyData: []byte(credential.Key),
		},
	}
	if endpoint.ProxyURL != "" {
		proxy, err := url.Parse(endpoint.ProxyURL)
		if err != nil {
			return nil, fault.New(fault.Usage, "the cluster's proxy-url is not a URL", "write it like http://proxy.example.com:3128")
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	return config, nil
}

// NewTransport builds what a [TransportConfig] describes.
func NewTransport(config *transport.Config) (http.RoundTripper, error) {
	roundTripper, err := transport.New(config)
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot use the CA or client certificate", "check that they are PEM, and that the key belongs to the certificate")
	}
	return roundTripper, nil
}

// Unreachable is the error for an API server that gave no answer.
func Unreachable(endpoint kube.Endpoint, err error) *fault.Error {
	return remote.Unreachable("the cluster at "+endpoint.Server, err, CAHint)
}

// Do sends one request to the API server and follows no redirect. body is JSON.
func Do(ctx context.Context, endpoint kube.Endpoint, credential kube.Credential, method, path, body string) (*http.Response, error) {
	return doAs(ctx, endpoint, credential, transport.ImpersonationConfig{}, method, path, body)
}

func doAs(ctx context.Context, endpoint kube.Endpoint, credential kube.Credential, as transport.ImpersonationConfig, method, path, body string) (*http.Response, error) {
	if !strings.HasPrefix(endpoint.Server, "https://") {
		return nil, fault.New(fault.Usage, "the server is not an https URL", "credentials are sent only over TLS")
	}
	config, err := TransportConfig(endpoint, credential)
	if err != nil {
		return nil, err
	}
	config.UserAgent, config.Impersonate = "kube-cred", as
	roundTripper, err := NewTransport(config)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(endpoint.Server, "/")+path, strings.NewReader(body))
	if err != nil {
		return nil, fault.New(fault.Usage, "the server is not a URL", "write it like https://kube.example.com:6443")
	}
	req.Header.Set("Accept", "application/json")
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := roundTripper.RoundTrip(req)
	if err != nil {
		return nil, Unreachable(endpoint, err)
	}
	return resp, nil
}

// AnswerIn judges a failing response. An API server gives every reply an audit
// id, and its errors, like those of the proxies made for it, are not pages.
func AnswerIn(resp *http.Response) remote.Answer {
	own := resp.Header.Get("Audit-Id") != "" || remote.IsJSON(resp.Header) || strings.Contains(resp.Header.Get("Content-Type"), "kubernetes")
	return remote.Answer{Service: "the cluster", Status: resp.StatusCode, Own: own}
}

// Rejects reports whether the server answers the credential with a 401. A 403
// means that it knows who is asking.
func Rejects(ctx context.Context, endpoint kube.Endpoint, credential kube.Credential) (bool, error) {
	resp, err := Do(ctx, endpoint, credential, http.MethodGet, "/api", "")
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if answer := AnswerIn(resp); resp.StatusCode >= http.StatusBadRequest && !answer.Own {
		return false, answer.Fault("", "")
	}
	return resp.StatusCode == http.StatusUnauthorized, nil
}

// User is who a cluster takes a credential to be.
type User struct {
	Name   string   `json:"username"`
	Groups []string `json:"groups"`
	Extra  struct {
		// ARN is the caller's, and CanonicalARN that of its role or IAM user. EKS gives them.
		ARN          []string `json:"arn"`
		CanonicalARN []string `json:"canonicalArn"`
	} `json:"extra"`
}

// ARN is that of the role or IAM user, else of the session, if the cluster gives one.
func (u User) ARN() string {
	return cmp.Or(strings.Join(u.Extra.CanonicalARN, ", "), strings.Join(u.Extra.ARN, ", "))
}

func (u User) String() string {
	text := "user " + u.Name + ", groups " + strings.Join(u.Groups, ", ")
	if arn := u.ARN(); arn != "" && arn != u.Name {
		text += ", as " + arn
	}
	return text
}

// WhoAmI asks with a SelfSubjectReview, which Kubernetes has had since 1.28.
func WhoAmI(ctx context.Context, endpoint kube.Endpoint, credential kube.Credential) (User, error) {
	return WhoAmIAs(ctx, endpoint, credential, transport.ImpersonationConfig{})
}

// WhoAmIAs is [WhoAmI] while impersonating, as kubectl does for a user's `as` settings.
func WhoAmIAs(ctx context.Context, endpoint kube.Endpoint, credential kube.Credential, as transport.ImpersonationConfig) (User, error) {
	resp, err := doAs(ctx, endpoint, credential, as, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews",
		`{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`)
	if err != nil {
		return User{}, err
	}
	defer resp.Body.Close()
	var review struct {
		Status struct {
			User User `json:"userInfo"`
		} `json:"status"`
	}
	switch {
	case resp.StatusCode == http.StatusUnauthorized && AnswerIn(resp).Own:
		return User{}, fault.New(fault.Refused, "the cluster rejects the credential (401)", "check that it is for this cluster and that the cluster admits this identity; `kube-cred forget` with this target gets a new one")
	case resp.StatusCode == http.StatusForbidden && AnswerIn(resp).Own && as.UserName != "":
		return User{}, fault.New(fault.Refused, "the cluster does not let this identity impersonate "+as.UserName, "grant it the verb impersonate, or correct the user's `as` settings")
	case resp.StatusCode >= http.StatusMultipleChoices:
		return User{}, AnswerIn(resp).Fault(fmt.Sprintf("the cluster answered %d when asked who we are", resp.StatusCode), "SelfSubjectReview needs Kubernetes 1.28 and the default system:basic-user binding")
	case json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&review) != nil || review.Status.User.Name == "":
		return User{}, fault.New(fault.Unavailable, endpoint.Server+" does not answer like a Kubernetes API server", ServerHint)
	case review.Status.User.Name == "system:anonymous" && as.UserName == "":
		return User{}, fault.New(fault.Refused, "the cluster takes the credential for nobody", "check that it trusts this kind of credential, and that no proxy ends TLS before it")
	}
	return review.Status.User, nil
}
