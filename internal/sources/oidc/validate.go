package oidc

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/browser"
)

func usage(message, hint string) error { return fault.New(fault.Usage, message, hint) }

func (s *source) Validate() error {
	ofProvider := s.issuer+s.clientID+s.secretFile+s.caFile+s.redirectURL+s.grant+s.session+s.username != "" || s.accessToken || s.skipOpenBrowser || s.noPKCE ||
		s.loginTimeout != 0 || len(s.scopes)+len(s.parameters)+len(s.headers)+len(s.listenAddresses) > 0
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
	case s.username != "" && s.grant != grantPassword:
		return usage("--username is for --grant password", "add that, or suggest a name to the login page with --auth-param login_hint=NAME")
	case s.loginTimeout < 0:
		return usage("--login-timeout is negative", "write it like 30m")
	case slices.ContainsFunc(s.parameters, isNoParameter):
		return usage("--auth-param is not NAME=VALUE, or names a parameter that kube-cred sets", "write it like audience=kubernetes")
	case slices.ContainsFunc(s.headers, isNoHeader):
		return usage("--issuer-header is not NAME=VALUE, or may hold a secret, which an argument would show", "write it like Origin=http://localhost")
	}
	return s.checkRedirect()
}

// checkRedirect refuses a login that would wait for what cannot arrive.
func (s *source) checkRedirect() error {
	address, err := url.Parse(s.redirectURL)
	isWeb := err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
	switch {
	case slices.ContainsFunc(s.listenAddresses, func(address string) bool { return !browser.IsListenAddress(address) }):
		return usage("--listen-address is not HOST:PORT", "write it like 0.0.0.0:8000")
	case s.grant != "" && s.grant != grantBrowser:
		return nil
	case slices.ContainsFunc(s.parameters, keepsAnswerInBrowser):
		return usage("with that response_mode, the login's answer never reaches kube-cred", "leave it out, or make it query or form_post")
	case s.redirectURL == "" || isWeb && len(s.listenAddresses) > 0 || browser.CheckRedirect(s.redirectURL) == nil:
		return nil
	}
	return usage("the redirect URL is not an http address of this machine",
		"write it like http://localhost:8000; if a proxy passes it on to this machine, add --listen-address; if its page shows a code, add --grant keyboard")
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

func keepsAnswerInBrowser(pair string) bool {
	mode, isMode := strings.CutPrefix(pair, "response_mode=")
	return isMode && mode != "query" && mode != "form_post"
}

var (
	headerName   = regexp.MustCompile(`^[\w-]+$`)
	secretHeader = regexp.MustCompile(`(?i)auth|cookie|key|jwt|assertion`)
)

func isNoHeader(pair string) bool {
	name, value, isPair := strings.Cut(pair, "=")
	return !isPair || !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) || sources.NamedLikeSecret(name) || secretHeader.MatchString(name)
}
