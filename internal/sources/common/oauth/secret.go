package oauth

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/remote"
)

// The ways to send a client's secret, by their registered names.
const (
	SecretInHeader = "client_secret_basic"
	SecretInBody   = "client_secret_post"
)

// SecretMethod is the way that last worked, or "" for a client with no secret.
func (c *Client) SecretMethod() string {
	switch {
	case c.ClientSecret == "":
		return ""
	case c.Endpoint.AuthStyle == oauth2.AuthStyleInHeader:
		return SecretInHeader
	}
	return SecretInBody
}

// eitherWay makes a request again with the secret sent the other way, if mayRetry
// says so of the refusal. A provider lists the ways that it knows, and not the one
// for which a client is registered. The library's own probing would send a refresh
// token twice after any failure.
func (c *Client) eitherWay(mayRetry func(*oauth2.RetrieveError) bool, request func() (*oauth2.Token, error)) (*oauth2.Token, error) {
	token, err := request()
	first, refused := errors.AsType[*oauth2.RetrieveError](err)
	if !refused || c.ClientSecret == "" || !mayRetry(first) {
		return token, err
	}
	style := c.Endpoint.AuthStyle
	if c.Endpoint.AuthStyle = oauth2.AuthStyleInHeader; style == oauth2.AuthStyleInHeader {
		c.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	token, again := request()
	if second, refused := errors.AsType[*oauth2.RetrieveError](again); again == nil || blamesClient(first) && (!refused || !blamesClient(second)) {
		return token, again
	}
	c.Endpoint.AuthStyle = style
	return nil, err
}

// blamesClient reports whether the request was turned away before its grant was
// looked at.
func blamesClient(refused *oauth2.RetrieveError) bool {
	said := strings.ToLower(refused.ErrorDescription)
	switch refused.ErrorCode {
	case "invalid_client":
		return true
	case "unauthorized_client": // Keycloak's word for it, unless it speaks of the grant
		return !strings.Contains(said, "grant")
	case "invalid_request":
		return strings.Contains(said, "client") && !endsLogin(refused)
	case "", "access_denied", "unauthorized":
		return refused.Response.StatusCode == http.StatusUnauthorized
	}
	return false
}

// anyRefusal is for a grant that a second try cannot harm.
func anyRefusal(refused *oauth2.RetrieveError) bool {
	return refused.Response.StatusCode < http.StatusInternalServerError
}

// withSecretInHeader is for the one request to which the library adds no secret.
func (c *Client) withSecretInHeader() *Client {
	copied := *c
	copied.HTTP = &http.Client{CheckRedirect: remote.RefuseRedirect, Transport: remote.RoundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.SetBasicAuth(url.QueryEscape(c.ClientID), url.QueryEscape(c.ClientSecret))
		return c.HTTP.Transport.RoundTrip(req)
	})}
	return &copied
}
