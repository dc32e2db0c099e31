package oidc

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/browser"
)

// showCode is the redirect URL that asks a provider to show the code.
const showCode = "urn:ietf:wg:oauth:2.0:oob"

// usualRedirects are kubectl oidc-login's, which clients already allow.
func usualRedirects() []string { return []string{"http://localhost:8000", "http://localhost:18000"} }

// signIn starts again without anything that the provider refuses, and that only we wanted.
func (s *source) signIn(ctx context.Context, p *provider, person sources.Person) (token *oauth2.Token, nonce string, err error) {
	if s.skipOpenBrowser {
		person = browser.Unopened{Person: person}
	}
	username, password, err := s.askForPassword(ctx, person)
	if err != nil {
		return nil, "", err
	}
	for {
		switch {
		case s.grant == grantPassword:
			token, err = p.Password(ctx, username, password)
		case s.grant == grantDevice:
			token, err = p.Device(ctx, person)
		case s.grant == grantKeyboard:
			token, nonce, err = p.Keyboard(ctx, person, cmp.Or(s.redirectURL, showCode))
		case s.redirectURL != "" || len(s.listenAddresses) > 0:
			token, nonce, err = p.Browser(ctx, person, s.redirectURL)
		default:
			token, nonce, err = p.Browser(ctx, person, usualRedirects()...)
		}
		denial, denied := errors.AsType[*browser.Denial](err)
		if !denied {
			return token, nonce, err
		}
		dropped := p.askForLess(denial)
		if dropped == "" {
			return nil, "", err
		}
		person.Tell("the provider refuses " + dropped + ", so the login starts again without it")
	}
}

func (s *source) askForPassword(ctx context.Context, person sources.Person) (username, password string, err error) {
	if s.grant != grantPassword {
		return "", "", nil
	}
	if username = s.username; username == "" {
		if username, err = person.Ask(ctx, "Username at "+s.issuer); err != nil {
			return "", "", err
		}
	}
	password, err = person.AskSecret(ctx, "Password for "+username)
	return username, password, err
}

var aboutPKCE = regexp.MustCompile(`pkce|code[ _](challenge|verifier)`)

// askForLess returns what it has dropped, or "" if the denial is about nothing
// that can be.
func (p *provider) askForLess(denial *browser.Denial) string {
	said := strings.ToLower(denial.Description)
	if p.guessedPKCE && aboutPKCE.MatchString(said) {
		p.guessedPKCE, p.NoPKCE, p.DevicePKCE = false, true, false
		return "PKCE"
	}
	// Keycloak says "Offline tokens not allowed", under a code of its own.
	i := slices.IndexFunc(p.addedScopes, func(scope string) bool {
		return scope == gooidc.ScopeOfflineAccess && strings.Contains(said, "offline") || denial.Code == "invalid_scope" && strings.Contains(said, scope)
	})
	if i < 0 && (denial.Code != "invalid_scope" || len(p.addedScopes) == 0) {
		return ""
	}
	refused := p.addedScopes[max(i, 0)]
	isRefused := func(scope string) bool { return scope == refused }
	p.addedScopes, p.Scopes = slices.DeleteFunc(p.addedScopes, isRefused), slices.DeleteFunc(p.Scopes, isRefused)
	return "the scope " + refused
}
