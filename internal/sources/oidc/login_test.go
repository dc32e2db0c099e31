package oidc

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func parsed(args ...string) (*source, error) {
	s, flags := new(source), pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Flags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return s, s.Validate()
}

// run runs the login step of a target with these flags.
func (p *quirkyProvider) run(t *testing.T, flags string, req sources.LoginRequest) (sources.Login, error) {
	t.Helper()
	args := strings.Fields("--issuer " + p.url + " --client-id k --redirect-url http://localhost:0 " + flags)
	if p.method != "" {
		args = append(args, "--client-secret-file", testbed.WriteFile(t, t.TempDir()+"/secret", clientSecret))
	}
	s, err := parsed(args...)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	return s.Login(ctx, caller.New(nil, "/"), req)
}

// typing is a person whose browser follows each redirect that it can.
func typing(answer string) sources.LoginRequest {
	return sources.LoginRequest{Person: testbed.Person{Types: answer, Visits: func(page string) error {
		if resp, err := http.Get(page); err == nil {
			resp.Body.Close()
		}
		return nil
	}}}
}

func TestLoginsAtProvidersThatDiffer(t *testing.T) {
	const device, everyScope = "--grant device", "openid email profile offline_access"
	for name, row := range map[string]struct {
		quirks
		flags, types, scopes string
	}{
		"a secret in the body":               {quirks: quirks{method: "post"}},
		"a secret in the body, device":       {quirks: quirks{method: "post"}, flags: device},
		"a secret in the body, said vaguely": {quirks: quirks{method: "post", wrongMethod: refusal{400, "invalid_grant", ""}}},
		"a secret in the header":             {quirks: quirks{method: "basic"}},
		"a secret in the header, device":     {quirks: quirks{method: "basic"}, flags: device},
		"PKCE required, device":              {quirks: quirks{pkce: "required", challengeMethods: []string{"S256"}}, flags: device},
		"PKCE required and not listed":       {quirks: quirks{pkce: "required"}},
		"PKCE refused":                       {quirks: quirks{pkce: "refused"}},
		"PKCE refused, device":               {quirks: quirks{pkce: "refused"}, flags: device},
		"PKCE of another method":             {quirks: quirks{pkce: "refused", challengeMethods: []string{"plain"}}},
		"PKCE listed and turned off":         {quirks: quirks{pkce: "refused", challengeMethods: []string{"S256"}}, flags: "--no-pkce"},
		"no offline tokens":                  {quirks: quirks{noOffline: true}, scopes: "openid email profile"},
		"no offline tokens, device":          {quirks: quirks{noOffline: true}, flags: device, scopes: "openid email profile"},
		"offline_access refused at once":     {quirks: quirks{refusedScope: "offline_access"}, scopes: "openid email profile"},
		"profile refused, device":            {quirks: quirks{refusedScope: "profile"}, flags: device, scopes: "openid email offline_access"},
		"a password":                         {quirks: quirks{method: "post", noOffline: true}, flags: "--grant password --username ada", types: password, scopes: "openid email profile"},
		"a typed code":                       {quirks: quirks{pkce: "required"}, flags: "--grant keyboard --redirect-url urn:ietf:wg:oauth:2.0:oob", types: "code"},
		"a header":                           {quirks: quirks{origin: "http://localhost"}, flags: "--issuer-header Origin=http://localhost"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startProvider(t, row.quirks)
			login, err := p.run(t, row.flags, typing(row.types))
			if got := p.started.Get("scope"); err != nil || login.Subject != "ada" || got != row.scopes && (row.scopes != "" || got != everyScope) {
				t.Fatalf("%v, %v, with the scopes %q", login, err, got)
			}
			renewed, err := p.run(t, row.flags, sources.LoginRequest{Renewal: login.Renewal, RenewalMethod: login.RenewalMethod})
			if err != nil || renewed.Subject != "ada" || p.renewals != 1 {
				t.Errorf("%v, %v, after sending the refresh token %d times", renewed, err, p.renewals)
			}
		})
	}
}

func TestTheOtherWayOfSendingASecretIsTriedWithNoPersonToo(t *testing.T) {
	for _, wrong := range []refusal{{401, "invalid_client", ""}, {400, "unauthorized_client", ""}, {401, "access_denied", ""}, {400, "invalid_request", "client_id is missing"}} {
		p := startProvider(t, quirks{method: "post", wrongMethod: wrong})
		if _, err := p.run(t, "--grant client-credentials", sources.LoginRequest{}); err != nil {
			t.Errorf("as a client, after %v: %v", wrong, err)
		}
		if _, err := p.run(t, "", sources.LoginRequest{Renewal: "refresh"}); err != nil {
			t.Errorf("renewing, after %v: %v", wrong, err)
		}
	}
}

func TestWhatTheUserOrTheProviderAskedForIsNotDropped(t *testing.T) {
	if _, err := startProvider(t, quirks{noOffline: true}).run(t, "--scopes offline_access", typing("")); !fault.Is(err, fault.Refused) {
		t.Errorf("a scope that the user named: %v", err)
	}
	if _, err := startProvider(t, quirks{pkce: "refused", challengeMethods: []string{"S256"}}).run(t, "", typing("")); !fault.Is(err, fault.Refused) {
		t.Errorf("PKCE that the provider lists: %v", err)
	}
}

func TestOnlyAClearAnswerEndsALoginAndADoubtfulOneOffersAnother(t *testing.T) {
	for answer, want := range map[refusal]fault.Error{
		{400, "invalid_grant", ""}: {Code: fault.LoginRequired, About: fault.EndedLogin},
		{400, "invalid_request", "Errors.OIDCSession.RefreshTokenInvalid"}:  {Code: fault.LoginRequired, About: fault.EndedLogin},
		{400, "invalid_request", "Refresh token expired."}:                  {Code: fault.LoginRequired, About: fault.EndedLogin},
		{400, "invalid_request", "refresh token was claimed by a client"}:   {Code: fault.LoginRequired, About: fault.EndedLogin},
		{401, "token_inactive", ""}:                                         {Code: fault.LoginRequired, About: fault.InteractiveLogin},
		{400, "invalid_request", "No refresh token is found in request."}:   {Code: fault.LoginRequired, About: fault.InteractiveLogin},
		{403, "access_denied", ""}:                                          {Code: fault.LoginRequired, About: fault.InteractiveLogin},
		{400, "unauthorized_client", "the grant refresh_token is not open"}: {Code: fault.LoginRequired, About: fault.InteractiveLogin},
		{500, "invalid_request", ""}:                                        {Code: fault.Unavailable, About: fault.InteractiveLogin},
		{500, "invalid_grant", ""}:                                          {Code: fault.Unavailable, About: fault.InteractiveLogin},
		{500, "server_error", ""}:                                           {Code: fault.Unavailable},
		{503, "temporarily_unavailable", ""}:                                {Code: fault.Unavailable},
		{400, "", ""}:                                                       {Code: fault.Unavailable},
		{401, "invalid_client", ""}:                                         {Code: fault.LoginRequired},
	} {
		p := startProvider(t, quirks{method: "basic", renewal: answer})
		_, err := p.run(t, "", sources.LoginRequest{Renewal: "token", RenewalMethod: "client_secret_basic"})
		if got := fault.From(err); got.Code != want.Code || got.About != want.About || want.About != fault.Requested && !strings.Contains(got.Hint, "kube-cred login") {
			t.Errorf("%v: exit %d about %d, %q; want exit %d about %d", answer, got.Code, got.About, got.Hint, want.Code, want.About)
		}
		if p.renewals != 1 && answer.code != "invalid_client" {
			t.Errorf("%v: the refresh token was sent %d times", answer, p.renewals)
		}
	}
}

func TestAClockThatIsOffIsNamed(t *testing.T) {
	for _, ahead := range []time.Duration{15 * time.Minute, -15 * time.Minute} {
		_, err := startProvider(t, quirks{ahead: ahead, statesNotBefore: true}).run(t, "", typing(""))
		if err == nil || !strings.Contains(fault.From(err).Hint, "clock") {
			t.Errorf("%s ahead: %v", ahead, err)
		}
	}
	login, err := startProvider(t, quirks{ahead: 15 * time.Minute}).run(t, "", typing(""))
	if left := time.Until(login.Expires); err != nil || left > 10*time.Minute || left < 9*time.Minute {
		t.Errorf("a token of ten minutes has %s left: %v", left, err)
	}
}

func TestARefusedPasswordIsNotShown(t *testing.T) {
	_, err := startProvider(t, quirks{}).run(t, "--grant password --username ada", typing("mistyped"))
	if !fault.Is(err, fault.LoginRequired) || strings.Contains(err.Error(), "mistyped") {
		t.Error("the error is of another kind, or quotes the password")
	}
}

func TestSettingsThatCouldNeverLogInAreRefused(t *testing.T) {
	for flags, want := range map[string]string{
		"--auth-param response_mode=fragment":   "response_mode",
		"--redirect-url https://dev.example/cb": "--listen-address",
		"--listen-address 8000":                 "--listen-address",
		"--username ada":                        "--grant password",
		"--issuer-header Authorization=Basic":   "secret",
		"--issuer-header Origin":                "NAME=VALUE",
	} {
		_, err := parsed(strings.Fields("--issuer https://id.example.com --client-id k " + flags)...)
		if !fault.Is(err, fault.Usage) || !strings.Contains(fault.From(err).Report(), want) {
			t.Errorf("%s: %v, want %q", flags, err, want)
		}
	}
}
