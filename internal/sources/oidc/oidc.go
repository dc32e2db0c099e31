// Package oidc gets tokens from an OpenID Connect provider, in place of
// kubectl oidc-login, or passes on a CI platform's own JWT.
package oidc

import (
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/browser"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// The values of --grant.
const (
	grantBrowser = "browser"
	grantDevice  = "device"
	grantClient  = "client-credentials"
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
	issuer, clientID, secretFile, caFile, redirectURL, grant, session string
	scopes, parameters                                                []string
	accessToken, skipOpenBrowser                                      bool
	platform                                                          platformJWT
}

func (s *source) Flags(fs *pflag.FlagSet) {
	fs.StringVar(&s.issuer, "issuer", "", "the provider's issuer `URL`, exactly as its tokens state it")
	fs.StringVar(&s.clientID, "client-id", "", "the `id` of the client, which the cluster expects as the audience")
	sources.PathVar(fs, &s.secretFile, "client-secret-file", "a `file` that holds the client's secret, if it has one")
	fs.StringArrayVar(&s.scopes, "scopes", nil, "the `scopes` to ask for besides openid, with commas (default those of email, profile and offline_access that the provider offers)")
	sources.PathVar(fs, &s.caFile, "issuer-ca", "a `file` with the provider's CA, in place of the system's")
	sources.ChoiceVar(fs, &s.grant, "grant", "", "`how` to log in: browser, device or client-credentials (default browser)", grantBrowser, grantDevice, grantClient)
	fs.StringVar(&s.redirectURL, "redirect-url", "", "the loopback `URL` that the browser comes back to (default http://localhost:8000, else port 18000)")
	fs.StringArrayVar(&s.parameters, "auth-param", nil, "a `NAME=VALUE` to add to the login request, such as an audience; may be repeated")
	fs.BoolVar(&s.accessToken, "access-token", false, "give the access token instead of the ID token")
	fs.StringVar(&s.session, "session", "", "a `name` that keeps this login apart from others with the same settings, for a second account")
	fs.BoolVar(&s.skipOpenBrowser, "skip-open-browser", false, "only print the address of the login page")
	s.platform.flags(fs)
	sources.Mark(fs, sources.AnnotationLabel, "client-id", "jwt-github", "jwt-env")
}

func (s *source) Validate() error {
	usage := func(message, hint string) error { return fault.New(fault.Usage, message, hint) }
	ofProvider := s.issuer+s.clientID+s.secretFile+s.caFile+s.redirectURL+s.grant+s.session != "" || s.accessToken || s.skipOpenBrowser || len(s.scopes)+len(s.parameters) > 0
	issuer, err := url.Parse(s.issuer)
	switch given := s.platform.given(); {
	case given > 1:
		return usage("--jwt-github, --jwt-file and --jwt-env exclude each other", "keep one")
	case given == 1 && ofProvider:
		return usage("a platform's own JWT is passed on as it is, so the provider's settings have no use", "keep either the --jwt flag, or --issuer and its settings")
	case given == 1:
		return s.platform.validate()
	case s.issuer == "" || s.clientID == "":
		return usage("oidc needs --issuer and --client-id", "add both; in CI, --jwt-github, --jwt-file or --jwt-env passes on the job's own JWT")
	case err != nil || !isSafe(issuer) || issuer.User != nil || issuer.RawQuery != "":
		return usage("--issuer is not an https URL", "write it like https://id.example.com/realms/main")
	case strings.HasSuffix(strings.TrimSuffix(s.issuer, "/"), discoveryPath):
		return usage("--issuer is the address of the discovery document", "leave out "+discoveryPath)
	case s.grant == grantClient && s.secretFile == "":
		return usage("--grant client-credentials needs --client-secret-file", "save the client's secret in a file, and name that")
	case slices.ContainsFunc(s.parameters, isNoParameter):
		return usage("--auth-param is not NAME=VALUE, or names a parameter that kube-cred sets", "write it like audience=kubernetes")
	case s.redirectURL != "":
		return browser.CheckRedirect(s.redirectURL)
	}
	return nil
}

// isSafe reports whether a secret may be sent there.
func isSafe(address *url.URL) bool {
	host := address.Hostname()
	return address.Scheme == "https" && host != "" || address.Scheme == "http" && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

func isNoParameter(pair string) bool {
	name, _, isPair := strings.Cut(pair, "=")
	return !isPair || name == "" || slices.Contains(strings.Fields("client_id client_secret code_challenge code_challenge_method grant_type nonce redirect_uri response_type scope state"), name)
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
		return s.platform.identify(c)
	}
	byPerson := s.grant != grantClient
	identity := sources.Identity{
		Logins: make([]sources.Inputs, 1), Issue: sources.Inputs{Offline: true},
		NeedsPerson: byPerson, MemoryOnly: byPerson, Server: s.issuer, Origin: s.issuer,
	}
	login := &identity.Logins[0]
	login.Add("oidc", s.issuer, s.clientID, s.session, strconv.FormatBool(s.accessToken), strconv.FormatBool(byPerson))
	login.Add(s.listedScopes()...)
	login.Add(slices.Sorted(slices.Values(s.parameters))...)
	secret, err := s.clientSecret(c)
	if !byPerson { // a person's login outlasts a new secret
		login.Add(s.secretFile)
		login.AddSecret(secret)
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
