package googleauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"cloud.google.com/go/compute/metadata"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// connectTimeout is short because most callers that get this far are not on
// Google Cloud. A server that does connect may take its time.
const connectTimeout = time.Second

// machine is an account of the metadata server. It is simply asked, since
// metadata.OnGCE would remember its answer for the life of the process.
type machine struct {
	host, account, hint string
	// inPod says that a silent server may be GKE's, which starts after its pod.
	inPod bool
}

func (s *settings) machine(account, hint string) machine {
	return machine{cmp.Or(s.env("GCE_METADATA_HOST"), s.env("GCE_METADATA_ROOT"), "169.254.169.254"), account, hint, s.env("KUBERNETES_SERVICE_HOST") != ""}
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

// errNoServer is not among the errors after which the library tries again.
var errNoServer = errors.New("no metadata server")

func (m machine) get(ctx context.Context, entry string, query url.Values) (string, error) {
	client := metadata.NewWithOptions(&metadata.Options{Client: &http.Client{Transport: m.transport(), CheckRedirect: remote.RefuseRedirect}})
	text, err := client.GetWithContext(ctx, "instance/service-accounts/"+url.PathEscape(m.account)+"/"+entry+"?"+query.Encode())
	switch refused, answered := errors.AsType[*metadata.Error](err); {
	case err == nil:
		return strings.TrimSpace(text), nil
	case answered:
		answer := remote.Answer{Service: m.String(), Status: refused.Code, Own: true}
		return "", answer.LoginFault(fmt.Sprintf("%s answered %d", m, refused.Code), "check the service account of the machine or pod")
	case ctx.Err() != nil:
		return "", remote.Unreachable(m.String(), ctx.Err(), "")
	case errors.Is(err, remote.ErrCutShort):
		return "", remote.Unreachable(m.String(), err, "")
	}
	return "", fault.New(fault.LoginRequired, "no Google login was found, and no metadata server has an account to use", m.hint)
}

// transport goes to the caller's server, and by no proxy, which would answer
// for its own machine.
func (m machine) transport() remote.RoundTripper {
	direct := remote.Whole(&http.Transport{DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, DisableKeepAlives: true})
	return func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.Host, req.Host = m.host, ""
		resp, err := direct.RoundTrip(req)
		switch {
		case err != nil && !m.inPod && remote.Unsent(err) && !sys.IsNobodyListening(err):
			return nil, errNoServer
		case errors.Is(err, io.EOF): // in the form that the library tries again
			return nil, io.ErrUnexpectedEOF
		case err == nil && resp.Header.Get("Metadata-Flavor") != "Google" && !remote.Repeatable.Retries(resp.StatusCode):
			resp.Body.Close() // other clouds answer at this address too
			return nil, errNoServer
		}
		return resp, err
	}
}
