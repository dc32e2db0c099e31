package aks

import (
	"cmp"
	"context"
	"net/url"

	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/oauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// signIn does without Azure's library, which would keep the refresh token to itself.
func (s *source) signIn(ctx context.Context, c *caller.Caller, who *principal, req sources.LoginRequest) (sources.Login, error) {
	client, err := s.personClient(c, who)
	if err != nil {
		return sources.Login{}, err
	}
	var token *oauth2.Token
	switch {
	case req.Person != nil && who.method == loginDevice:
		token, err = client.Device(ctx, req.Person)
	case req.Person != nil:
		token, _, err = client.Browser(ctx, req.Person, cmp.Or(s.redirectURL, "http://localhost:0"))
	case req.Renewal != "":
		token, err = client.Refresh(ctx, req.Renewal, client.Scopes...)
	case req.Previous != nil:
		return *req.Previous, nil
	default:
		err = oauth.NeedsSignIn(entraID)
	}
	if err != nil {
		return sources.Login{}, err
	}
	login := sources.Login{Expires: token.Expiry.Round(0), Subject: nameIn(token.AccessToken), Owner: claimsIn(token.AccessToken).Object}
	held := tokens{Cluster: token.AccessToken}
	if s.cluster != "" {
		manager, err := client.Refresh(ctx, token.RefreshToken, who.managerScope(), "offline_access")
		switch {
		case err == nil:
			if held.Manager, token = manager.AccessToken, manager; manager.Expiry.Before(login.Expires) {
				login.Expires = manager.Expiry.Round(0)
			}
		case fault.IsOutage(err) && req.Person == nil:
			return sources.Login{Renewal: token.RefreshToken, Owner: login.Owner, Unusable: fault.From(err)}, nil
		case fault.IsOutage(err): // so that the next call renews it
			held.NoManager = fault.New(fault.LoginRequired, err.Error(), "try again")
		default:
			held.NoManager = fault.New(fault.Refused, "this client cannot look clusters up: "+err.Error(),
				"pass --server-id, --server and --certificate-authority, or use --login azurecli")
		}
	}
	login, err = sources.Encode(login, held)
	return oauth.Renewable(login, token.RefreshToken), err
}

func (s *source) personClient(c *caller.Caller, who *principal) (*oauth.Client, error) {
	base := who.cloud.authority + who.tenant + "/oauth2/v2.0/"
	client := &oauth.Client{Service: entraID, CAHint: caHint, Parameters: url.Values{}, Config: oauth2.Config{
		ClientID: who.client, Scopes: []string{s.clusterScope(), "openid", "offline_access", "profile"},
		Endpoint: oauth2.Endpoint{AuthURL: base + "authorize", DeviceAuthURL: base + "devicecode", TokenURL: base + "token", AuthStyle: oauth2.AuthStyleInParams},
	}}
	switch {
	case who.method == loginDevice:
	case who.loginHint != "":
		client.Parameters.Set("login_hint", who.loginHint)
	default:
		client.Parameters.Set("prompt", "select_account")
	}
	var err error
	client.HTTP, err = remote.HTTPClient(c, "", "", "")
	return client, err
}
