package oidc

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/oauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

func (s *source) Login(ctx context.Context, c *caller.Caller, req sources.LoginRequest) (sources.Login, error) {
	if s.grant != grantClient && req.Person == nil && req.Renewal == "" {
		if req.Previous != nil {
			return *req.Previous, nil
		}
		return sources.Login{}, oauth.NeedsSignIn(s.issuer)
	}
	p, err := s.discover(ctx, c, req.RenewalMethod)
	if err != nil {
		return sources.Login{}, err
	}
	token, nonce, err := s.obtain(ctx, p, req)
	if err != nil {
		return sources.Login{}, err
	}
	login, failure := s.accept(ctx, p, token, nonce)
	switch {
	case failure != nil && req.Renewal != "":
		return sources.Login{Renewal: token.RefreshToken, RenewalMethod: p.SecretMethod(), Unusable: failure}, nil
	case failure != nil:
		return sources.Login{}, failure
	case s.grant == grantClient:
		return login, nil
	}
	login.RenewalMethod = p.SecretMethod()
	return oauth.Renewable(login, token.RefreshToken), nil
}

func (s *source) obtain(ctx context.Context, p *provider, req sources.LoginRequest) (token *oauth2.Token, nonce string, err error) {
	switch {
	case s.grant == grantClient:
		token, err = p.ClientToken(ctx)
	case req.Person == nil:
		token, err = p.Refresh(ctx, req.Renewal)
	default:
		return s.signIn(ctx, p, req.Person)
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
		return login, fault.New(fault.LoginRequired, s.issuer+" sent no ID token", "allow the client the openid scope; if only renewals lack it, "+fault.LoginHint).Of(fault.InteractiveLogin)
	case raw != "":
		verified, failure := p.verify(ctx, raw, nonce)
		if failure != nil {
			return login, failure
		}
		var names struct {
			Email    string `json:"email"`
			Username string `json:"preferred_username"`
		}
		login.Owner = verified.Subject
		_ = verified.Claims(&names) // they only label the login
		if login.Subject = cmp.Or(names.Email, names.Username, verified.Subject); !s.accessToken {
			login.Expires, chosen = expiryHere(verified), raw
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

const (
	// unstatedLife is taken for an access token that states none.
	unstatedLife = 5 * time.Minute
	// clockLeeway is how far ahead a provider's clock may be.
	clockLeeway = 5 * time.Minute
)

// expiryHere keeps a clock that is behind from making the token seem to last longer.
func expiryHere(token *gooidc.IDToken) time.Time {
	return token.Expiry.Add(-max(time.Until(token.IssuedAt), 0))
}

func (p *provider) verify(ctx context.Context, raw, nonce string) (*gooidc.IDToken, *fault.Error) {
	verified, err := p.verifier.Verify(ctx, raw)
	if err != nil {
		return nil, p.failureOr(fault.New(fault.Refused, fmt.Sprintf("the ID token from %s does not verify: %.200q", p.Service, err), "check --client-id, and the provider's signing keys"))
	}
	var times struct {
		NotBefore json.Number `json:"nbf"`
	}
	_ = verified.Claims(&times) // the library has read it as a number
	seconds, _ := times.NotBefore.Float64()
	const clockHint = "check this machine's clock, and the provider's"
	if begins := time.Unix(int64(seconds), 0); time.Until(begins) > clockLeeway {
		return nil, fault.New(fault.Unavailable, p.Service+" sent an ID token that is not valid until "+begins.UTC().Format(time.RFC3339), clockHint)
	} else if time.Now().After(verified.Expiry) {
		return nil, fault.New(fault.Unavailable, p.Service+" sent an ID token that expired at "+verified.Expiry.UTC().Format(time.RFC3339), clockHint)
	}
	if nonce != "" && verified.Nonce != nonce {
		return nil, fault.New(fault.Refused, "the ID token from "+p.Service+" belongs to another login", "try again")
	}
	return verified, nil
}
