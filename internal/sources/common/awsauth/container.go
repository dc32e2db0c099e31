package awsauth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const (
	ecsHost          = "169.254.170.2"
	containerTimeout = 5 * time.Second
	maxReply         = 1 << 20
)

// container is the credentials agent of ECS, EKS Pod Identity or CodeBuild.
type container struct {
	url, tokenFile, token string
}

func (cfg *Config) container() (provider, error) {
	agent := container{url: cfg.env("AWS_CONTAINER_CREDENTIALS_FULL_URI"), token: cfg.env("AWS_CONTAINER_AUTHORIZATION_TOKEN")}
	if path := cfg.env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		agent.url = "http://" + ecsHost + path
	}
	if agent.url == "" {
		return nil, nil
	}
	if address, err := url.Parse(agent.url); err != nil || address.Scheme != "https" && !isAgentHost(address.Hostname()) {
		return nil, fault.New(fault.Usage, "the container credentials URI is neither HTTPS nor a local agent's", "check AWS_CONTAINER_CREDENTIALS_FULL_URI and AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
	}
	if agent.tokenFile = cfg.caller.Path(cfg.env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")); agent.tokenFile != "" {
		var err error
		if agent.token, err = sources.ReadSecret(cfg.caller, agent.tokenFile, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); err != nil {
			return nil, err
		}
	}
	return agent, nil
}

// isAgentHost lists where the authorization token may go in the clear.
func isAgentHost(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || slices.Contains([]string{"localhost", ecsHost, "169.254.170.23", "fd00:ec2::23"}, host)
}

func (a container) String() string { return "the container's role" }

func (a container) identify(login *sources.Inputs) {
	login.Add("container", a.url, a.tokenFile)
	login.AddSecret(a.token)
}

func (a container) keys(ctx context.Context, _ sources.Login) (Keys, error) {
	const service, hint = "the container credentials agent", "check the role of the task or pod, and the AWS_CONTAINER_* variables"
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.url, nil)
	if err != nil {
		return Keys{}, fault.New(fault.Usage, "the container credentials URI is not a URL", hint)
	}
	if a.token != "" {
		req.Header.Set("Authorization", a.token)
	}
	resp, err := remote.Retrying(localClient(containerTimeout), remote.Repeatable).RoundTrip(req)
	if err != nil {
		return Keys{}, remote.Unreachable(service, err, remote.SystemCAHint)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		answer := remote.Answer{Service: service, Status: resp.StatusCode, Own: !remote.IsPage(resp.Header)}
		return Keys{}, answer.LoginFault(fmt.Sprintf("%s answered %d", service, resp.StatusCode), hint)
	}
	var reply struct {
		Keys
		Token, RoleArn string
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply) != nil || reply.ID == "" || reply.Secret == "" {
		return Keys{}, unreadable(service)
	}
	reply.SessionToken, reply.Subject = reply.Token, cmp.Or(reply.RoleArn, a.String())
	return reply.Keys, nil
}
