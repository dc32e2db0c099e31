package googleauth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// connectTimeout is short because most callers that get this far are not on
// Google Cloud. A server that does connect may take its time.
const connectTimeout = time.Second

// machine is an account of the metadata server. It is asked each time, where
// Google's library would remember its first probe for the life of the process.
type machine struct{ host, account, hint string }

func (s *settings) machine(account, hint string) machine {
	return machine{cmp.Or(s.env("GCE_METADATA_HOST"), s.env("GCE_METADATA_ROOT"), "169.254.169.254"), account, hint}
}

func (m machine) String() string { return "the metadata server" }

func (m machine) email() string { return "" }

func (m machine) sealable() bool { return false }

func (m machine) identify(login *sources.Inputs) { login.Add("metadata", m.host, m.account) }

func (m machine) token(ctx context.Context) (Token, error) {
	asked := time.Now()
	text, err := m.get(ctx, "token", url.Values{"scopes": {strings.Join(scopes, ",")}})
	if err != nil {
		return Token{}, err
	}
	var reply struct {
		Token   string `json:"access_token"`
		Seconds int    `json:"expires_in"`
	}
	if json.Unmarshal([]byte(text), &reply) != nil || reply.Token == "" {
		return Token{}, unreadable(m.String())
	}
	email, _ := m.get(ctx, "email", nil) // only for show
	return Token{Value: reply.Token, Expires: asked.Add(time.Duration(reply.Seconds) * time.Second), Subject: cmp.Or(email, "this machine's account")}, nil
}

// IdentityToken returns the machine's signed identity, with its instance's
// details. It is for a chain that is [Chain.OnMetadataServer].
func (ch *Chain) IdentityToken(ctx context.Context, audience string) (string, error) {
	return ch.settings.machine("default", defaultLogin).get(ctx, "identity", url.Values{"audience": {audience}, "format": {"full"}})
}

func (m machine) get(ctx context.Context, entry string, query url.Values) (string, error) {
	address := url.URL{Scheme: "http", Host: m.host, Path: "/computeMetadata/v1/instance/service-accounts/" + m.account + "/" + entry, RawQuery: query.Encode()}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", fault.New(fault.Usage, "GCE_METADATA_HOST is not an address", "write it as HOST or HOST:PORT")
	}
	req.Header.Set("Metadata-Flavor", "Google")
	// A proxy would answer for its own machine, so none is used.
	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, DisableKeepAlives: true}
	absent := fault.New(fault.LoginRequired, "no Google login was found, and no metadata server has an account to use", m.hint)
	resp, err := (&http.Client{Transport: transport, CheckRedirect: remote.RefuseRedirect}).Do(req)
	if err != nil && ctx.Err() != nil {
		return "", remote.Unreachable(m.String(), err, "")
	}
	if err != nil {
		return "", absent
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	switch {
	case resp.Header.Get("Metadata-Flavor") != "Google", resp.StatusCode == http.StatusNotFound: // other clouds answer at this address too
		return "", absent
	case resp.StatusCode != http.StatusOK:
		return "", fault.New(loginCode(resp.StatusCode), fmt.Sprintf("%s answered %d", m, resp.StatusCode), "check the service account of the machine or pod, or try again")
	case err != nil:
		return "", unreadable(m.String())
	}
	return strings.TrimSpace(string(text)), nil
}
