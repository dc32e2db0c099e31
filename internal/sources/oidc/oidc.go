// Package oidc gets tokens from an OpenID Connect provider, in place of
// kubectl oidc-login, or passes on a CI platform's own JWT.
package oidc

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// The values of --grant.
const (
	grantBrowser  = "browser"
	grantDevice   = "device"
	grantKeyboard = "keyboard"
	grantPassword = "password"
	grantClient   = "client-credentials"
)

// discoveryPath follows the issuer's URL. Providers' consoles often show the two as one.
const discoveryPath = "/.well-known/openid-configuration"

// Definition describes the oidc source.
func Definition() sources.Definition {
	return sources.Definition{
		Name: "oidc", Summary: "A token from an OpenID Connect provider, or a CI job's own JWT",
		Examples: []string{
			"kube-cred oidc --issuer https://id.example.com --client-id kubernetes",
			"kube-cred oidc --issuer https://id.example.com --client-id ci --grant client-credentials --client-secret-file secret --access-token",
			"kube-cred oidc --jwt-github https://kube.example.com",
		},
		New: func() sources.Source { return new(source) }, Convert: convert, AfterVersion1: true,
	}
}

type source struct {
	issuer, clientID, secretFile, caFile, redirectURL, grant, session, username string
	scopes, parameters, headers, listenAddresses                                []string
	loginTimeout                                                                time.Duration
	accessToken, skipOpenBrowser, noPKCE                                        bool
	platform                                                                    platformJWT
}

func (s *source) Flags(fs *pflag.FlagSet) {
	fs.StringVar(&s.issuer, "issuer", "", "the provider's issuer `URL`, exactly as its tokens state it")
	fs.StringVar(&s.clientID, "client-id", "", "the `id` of the client, which the cluster expects as the audience")
	sources.PathVar(fs, &s.secretFile, "client-secret-file", "a `file` that holds the client's secret, if it has one")
	fs.StringArrayVar(&s.scopes, "scopes", nil, "the `scopes` to ask for besides openid, with commas (default those of email, profile and offline_access that the provider offers)")
	sources.PathVar(fs, &s.caFile, "issuer-ca", "a `file` with the provider's CA, in place of the system's")
	sources.ChoiceVar(fs, &s.grant, "grant", "", "`how` to log in: browser, device, keyboard, password or client-credentials (default browser)", grantBrowser, grantDevice, grantKeyboard, grantPassword, grantClient)
	fs.StringVar(&s.username, "username", "", "the `name` to log in with a password (default: ask)")
	fs.StringVar(&s.redirectURL, "redirect-url", "", "the `URL` that the browser comes back to (default http://localhost:8000, else port 18000)")
	fs.StringArrayVar(&s.listenAddresses, "listen-address", nil, "a `HOST:PORT` at which to wait for the browser, as in a container; if repeated, the first that is free")
	fs.StringArrayVar(&s.headers, "issuer-header", nil, "a `NAME=VALUE` header for each request to the provider; may be repeated")
	fs.StringArrayVar(&s.parameters, "auth-param", nil, "a `NAME=VALUE` to add to the login request, such as an audience; may be repeated")
	fs.BoolVar(&s.accessToken, "access-token", false, "give the access token instead of the ID token")
	fs.StringVar(&s.session, "session", "", "a `name` that keeps this login apart from others with the same settings, for a second account")
	fs.BoolVar(&s.skipOpenBrowser, "skip-open-browser", false, "only print the address of the login page")
	fs.BoolVar(&s.noPKCE, "no-pkce", false, "log in without PKCE, for a provider that cannot take it")
	fs.DurationVar(&s.loginTimeout, "login-timeout", 0, "how `long` a login waits for you (default 10m)")
	s.platform.flags(fs)
	sources.Mark(fs, sources.AnnotationLabel, "client-id", "jwt-github", "jwt-env")
}

// listedScopes is nil if the provider's offer decides.
func (s *source) listedScopes() []string {
	if len(s.scopes) == 0 {
		return nil
	}
	scopes := strings.Fields(strings.ReplaceAll(strings.Join(s.scopes, " "), ",", " "))
	if s.grant != grantClient || !s.accessToken {
		scopes = append(scopes, "openid")
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// Identify leaves out how a person logs in, so that one login serves both ways.
func (s *source) Identify(c *caller.Caller) (sources.Identity, error) {
	if s.platform.given() > 0 {
		identity, err := s.platform.identify(c)
		identity.Supplied = sources.Supplied{What: "the JWT from " + identity.Origin, HowToEnd: "wait for it to expire"}
		return identity, err
	}
	byPerson := s.grant != grantClient
	identity := sources.Identity{
		Logins: make([]sources.Inputs, 1), Issue: sources.Inputs{Offline: true},
		InteractiveLogin: byPerson, PersonTimeout: s.loginTimeout, MemoryOnly: byPerson, Server: s.issuer, Origin: s.issuer,
	}
	login := &identity.Logins[0]
	login.Add("oidc", s.issuer, s.clientID, s.session, strconv.FormatBool(s.accessToken), strconv.FormatBool(byPerson))
	login.Add(s.listedScopes()...)
	login.Add(slices.Sorted(slices.Values(s.parameters))...)
	if s.username != "" || len(s.headers) > 0 { // only then, so that saved logins keep their keys
		login.Add(s.username)
		login.Add(slices.Sorted(slices.Values(s.headers))...)
	}
	secret, err := s.clientSecret(c)
	if !byPerson { // a person's login outlasts a new secret
		login.Add(s.secretFile)
		login.AddSecret(secret)
		identity.Supplied = sources.Supplied{What: "the secret of the client " + s.clientID, HowToEnd: "replace it at " + s.issuer}
	}
	identity.Issue.Add("oidc")
	return identity, err
}

func (s *source) clientSecret(c *caller.Caller) (string, error) {
	if s.secretFile == "" {
		return "", nil
	}
	return sources.ReadSecret(c, s.secretFile, "--client-secret-file")
}

func (s *source) Issue(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Credential, error) {
	if s.platform.given() > 0 {
		return s.platform.issue(ctx, c)
	}
	token, err := sources.Decode[string](login)
	return kube.Credential{Token: token, Expires: login.Expires}, err
}
