package oauth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
)

// ClientToken gives the client a token of its own.
func (c *Client) ClientToken(ctx context.Context) (*oauth2.Token, error) {
	token, err := c.eitherWay(anyRefusal, c.request(c.Context(ctx, remote.Repeatable), c.Scopes, c.Parameters))
	if err != nil {
		return nil, c.Failure(err, "give the client a token")
	}
	return token, nil
}

// request uses the only one of the library's grants that takes parameters, and lets
// its type be replaced.
func (c *Client) request(ctx context.Context, scopes []string, parameters url.Values) func() (*oauth2.Token, error) {
	return func() (*oauth2.Token, error) {
		config := clientcredentials.Config{
			ClientID: c.ClientID, ClientSecret: c.ClientSecret, TokenURL: c.Endpoint.TokenURL, AuthStyle: c.Endpoint.AuthStyle, Scopes: scopes, EndpointParams: parameters,
		}
		return config.Token(ctx)
	}
}

// Refresh spends a refresh token. The answer has its successor, or else the
// same one. scopes are for a provider that serves several audiences with one.
//
// Only a clear word on that token is about [fault.EndedLogin]. Any other refusal
// that a new login may mend is about [fault.InteractiveLogin], which keeps the old one.
func (c *Client) Refresh(ctx context.Context, refreshToken string, scopes ...string) (*oauth2.Token, error) {
	token, err := c.eitherWay(blamesClient, c.request(c.Context(ctx, remote.Once), scopes, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refreshToken}}))
	if err == nil {
		return token, nil
	}
	const eitherHint = "try again; if it lasts, " + fault.LoginHint
	failure := c.Failure(err, "renew the login", refreshToken)
	switch refused, _ := errors.AsType[*oauth2.RetrieveError](err); {
	case refused == nil || refused.ErrorCode == "" || refused.ErrorCode == "invalid_client" || refused.ErrorCode == "temporarily_unavailable":
	case !fault.IsOutage(failure) && endsLogin(refused):
		failure = fault.New(fault.LoginRequired, failure.Message, SignInHint).Of(fault.EndedLogin)
	case !fault.IsOutage(failure):
		failure = fault.New(fault.LoginRequired, failure.Message, SignInHint).Of(fault.InteractiveLogin)
	case refused.ErrorCode == "server_error":
		failure.Hint = eitherHint
	case refused.Response.StatusCode == http.StatusInternalServerError: // Dex's, whether its own source is down or has dropped the person
		failure.Hint, failure.About = eitherHint, fault.InteractiveLogin
	}
	return nil, failure
}

// deadToken matches what Dex and ZITADEL say with the code invalid_request.
var deadToken = regexp.MustCompile(`(?i)refresh[ _]?token.*(invalid|expired|revoked|claimed)|(invalid|expired|revoked) refresh[ _]?token`)

func endsLogin(refused *oauth2.RetrieveError) bool {
	switch refused.ErrorCode {
	case "invalid_grant", "interaction_required", "login_required":
		return true
	}
	return refused.ErrorCode == "invalid_request" && deadToken.MatchString(refused.ErrorDescription)
}
