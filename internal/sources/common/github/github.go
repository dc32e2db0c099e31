// Package github mints JWTs from GitHub Actions' token service. They last
// minutes, so every login mints its own.
package github

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// The variables by which a job asks for a JWT.
const (
	URLVariable   = "ACTIONS_ID_TOKEN_REQUEST_URL"
	TokenVariable = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
)

const (
	service    = "GitHub Actions' token service"
	permission = "run in a GitHub Actions job that has `permissions: id-token: write`"
	maxReply   = 1 << 20
)

// Identify adds the job's identity to a login's inputs.
func Identify(c *caller.Caller, login *sources.Inputs, audience string) error {
	address, token := c.Getenv(URLVariable), c.Getenv(TokenVariable)
	if address == "" || token == "" {
		return fault.New(fault.LoginRequired, "--jwt-github needs "+URLVariable+" and "+TokenVariable, permission)
	}
	login.Add("github", address, audience)
	login.AddSecret(token)
	return nil
}

// Mint returns a new JWT for the audience.
func Mint(ctx context.Context, c *caller.Caller, audience string) (string, error) {
	address, err := url.Parse(c.Getenv(URLVariable))
	if err != nil {
		return "", fault.New(fault.Usage, URLVariable+" is not a URL", permission)
	}
	query := address.Query()
	query.Set("audience", audience)
	address.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", fault.New(fault.Usage, URLVariable+" is not a URL", permission)
	}
	req.Header.Set("Authorization", "Bearer "+c.Getenv(TokenVariable))
	resp, err := remote.Retrying(http.DefaultClient, remote.Repeatable).RoundTrip(req)
	if err != nil {
		return "", remote.Unreachable(service, err, remote.SystemCAHint)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		answer := remote.Answer{Service: service, Status: resp.StatusCode, Own: !remote.IsPage(resp.Header)}
		return "", answer.Fault(fmt.Sprintf("%s answered %d", service, resp.StatusCode), permission)
	}
	var reply struct {
		Value string `json:"value"`
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply) != nil || reply.Value == "" {
		return "", fault.New(fault.Unavailable, service+" sent no token", "check "+URLVariable+" and any proxy before it")
	}
	return reply.Value, nil
}
