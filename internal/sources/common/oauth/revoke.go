package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const maxRefusal = 64 << 10

// Revoke ends a refresh token as RFC 7009 has it, for which the library has no call.
func (c *Client) Revoke(ctx context.Context, endpoint, refreshToken string) error {
	_, err := c.eitherWay(blamesClient, func() (*oauth2.Token, error) { return nil, c.postRevocation(ctx, endpoint, refreshToken) })
	switch refused, _ := errors.AsType[*oauth2.RetrieveError](err); {
	case err == nil:
		return nil
	case refused != nil && refused.ErrorCode == "unsupported_token_type":
		return sources.ErrIrrevocable
	}
	return c.Failure(err, "revoke the login", refreshToken)
}

func (c *Client) postRevocation(ctx context.Context, endpoint, refreshToken string) error {
	form, sender := url.Values{"token": {refreshToken}, "token_type_hint": {"refresh_token"}}, c
	if c.Endpoint.AuthStyle == oauth2.AuthStyleInHeader {
		sender = c.withSecretInHeader()
	} else if form.Set("client_id", c.ClientID); c.ClientSecret != "" {
		form.Set("client_secret", c.ClientSecret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := (&http.Client{Transport: remote.Retrying(sender.HTTP, remote.Repeatable), CheckRedirect: remote.RefuseRedirect}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var said struct {
		Code        string `json:"error"`
		Description string `json:"error_description"`
	}
	if resp.StatusCode < http.StatusMultipleChoices && (!remote.IsPage(resp.Header) || resp.ContentLength == 0) { // a login page may answer anything with 200
		return nil
	}
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxRefusal)).Decode(&said) // it is then not the provider's own
	return &oauth2.RetrieveError{Response: resp, ErrorCode: said.Code, ErrorDescription: said.Description}
}
