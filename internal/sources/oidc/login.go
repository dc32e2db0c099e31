package oidc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kube-cred/kube-cred/internal/browser"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/oauth"
)

// usualRedirects are kubectl oidc-login's, which clients already allow.
func usualRedirects() []string { return []string{"http://localhost:8000", "http://localhost:18000"} }

func (s *source) Login(ctx context.Context, c *caller.Caller, req sources.LoginRequest) (sources.Login, error) {
	if s.grant != grantClient && req.Person == nil && req.Renewal == "" {
		if req.Previous != nil {
			return *req.Previous, nil
		}
		return sources.Login{}, oauth.NeedsSignIn(s.issuer)
	}
	p, err := s.discover(ctx, c)
	if err != nil {
		return sources.Login{}, err
	}
	if s.skipOpenBrowser && req.Person != nil {
		req.Person = browser.Unopened{Person: req.Person}
	}
	token, nonce, err := s.obtain(ctx, p, req)
	if err != nil {
		return sources.Login{}, err
	}
	login, failure := s.accept(ctx, p, token, nonce)
	switch {
	case failure != nil && req.Renewal != "":
		return sources.Login{Renewal: token.RefreshToken, Unusable: failure}, nil
	case failure != nil:
		return sources.Login{}, failure
	case s.grant == grantClient:
		return login, nil
	}
	return oauth.Renewable(login, token.RefreshToken), nil
}

func (s *source) obtain(ctx context.Context, p *provider, req sources.LoginRequest) (token *oauth2.Token, nonce string, err error) {
	switch {
	case s.grant == grantClient:
		request := clientcredentials.Config{
			ClientID: p.ClientID, ClientSecret: p.ClientSecret, TokenURL: p.Endpoint.TokenURL, AuthStyle: p.Endpoint.AuthStyle, Scopes: p.Scopes, EndpointParams: p.Parameters,
		}
		if token, err = request.Token(p.Context(ctx, remote.Repeatable)); err != nil {
			return nil, "", p.Failure(err, "give the client a token")
		}
	case req.Person == nil:
		token, err = p.Refresh(ctx, req.Renewal)
	case s.grant == grantDevice:
		token, err = p.Device(ctx, req.Person)
	case s.redirectURL != "":
		return p.Browser(ctx, req.Person, s.redirectURL)
	default:
		return p.Browser(ctx, req.Person, usualRedirects()...)
	}
	return token, "", err
}

// accept verifies the ID token, if the answer has one, and returns the token that was asked for.
func (s *source) accept(ctx context.Context, p *provider, token *oauth2.Token, nonce string) (sources.Login, *fault.Error) {
	login, chosen := sources.Login{Expires: token.Expiry.Round(0), Subject: s.clientID}, token.AccessToken
	raw, _ := token.Extra("id_token").(string)
	switch {
	case raw == "" && !s.accessToken && s.grant == grantClient:
		return login, fault.New(fault.Refused, s.issuer+" gave the client no ID token", "add --access-token, if the cluster accepts that")
	case raw == "" && !s.accessToken:
		return login, fault.New(fault.LoginRequired, s.issuer+" sent no ID token", "allow the client the openid scope; if only renewals lack it, "+oauth.SignInHint).Of(fault.Person)
	case raw != "":
		verified, failure := p.verify(ctx, raw, nonce)
		if failure != nil {
			return login, failure
		}
		var names struct {
			Email    string `json:"email"`
			Username string `json:"preferred_username"`
		}
		_ = verified.Claims(&names) // they only label the login
		if login.Subject = cmp.Or(names.Email, names.Username, verified.Subject); !s.accessToken {
			login.Expires, chosen = verified.Expiry, raw
		}
	}
	if own := (kube.Credential{Token: chosen}).Claims().End; !own.IsZero() && (login.Expires.IsZero() || own.Before(login.Expires)) {
		login.Expires = own
	}
	if login.Expires.IsZero() {
		login.Expires = time.Now().Add(unstatedLife).Round(0)
	}
	login, _ = sources.Encode(login, chosen) // a string always encodes
	return login, nil
}

// unstatedLife is taken for an access token that states none.
const unstatedLife = 5 * time.Minute

func (p *provider) verify(ctx context.Context, raw, nonce string) (*gooidc.IDToken, *fault.Error) {
	verified, err := p.verifier.Verify(ctx, raw)
	if expired, ok := errors.AsType[*gooidc.TokenExpiredError](err); ok {
		return nil, fault.New(fault.Unavailable, p.Service+" sent an ID token that expired at "+expired.Expiry.UTC().Format(time.RFC3339), "check this machine's clock")
	} else if err != nil {
		return nil, p.failureOr(fault.New(fault.Refused, fmt.Sprintf("the ID token from %s does not verify: %.200q", p.Service, err), "check --client-id, and the provider's signing keys"))
	}
	if nonce != "" && verified.Nonce != nonce {
		return nil, fault.New(fault.Refused, "the ID token from "+p.Service+" belongs to another login", "try again")
	}
	return verified, nil
}
