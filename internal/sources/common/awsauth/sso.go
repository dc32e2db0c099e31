package awsauth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sso"
	"github.com/aws/aws-sdk-go-v2/service/ssooidc"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/text/shell"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// ssoRole is a role reached with the token of a portal's login.
type ssoRole struct {
	portal
	// profile is empty if flags name the session.
	profile, account, role string
	// token is zero if nobody is logged in.
	token ssoToken
}

type ssoToken struct {
	AccessToken  string `json:"accessToken"`
	ExpiresAt    string `json:"expiresAt"`
	RefreshToken string `json:"refreshToken"`
	ClientID     string `json:"clientId"`
	ClientSecret string `json:"clientSecret"`
	Region       string `json:"region,omitempty"`
}

func (cfg *Config) sso(p profile) (provider, error) {
	s := ssoRole{profile: p.name, account: p.get("sso_account_id"), role: p.get("sso_role_name")}
	if s.account == "" && s.role == "" {
		return nil, nil
	}
	session := cfg.section("sso-session", p.get("sso_session"))
	if p.get("sso_session") != "" && session == nil {
		return nil, p.invalid(fmt.Sprintf("has sso_session %q, which does not exist", p.get("sso_session")))
	}
	for _, key := range []string{"sso_account_id", "sso_role_name", "sso_start_url", "sso_region"} {
		switch own, shared := p.get(key), session[key]; {
		case own == "" && shared == "":
			return nil, p.invalid("uses SSO but lacks " + key)
		case own != "" && shared != "" && own != shared:
			return nil, p.invalid("and its sso-session disagree on " + key)
		}
	}
	s.account, s.role = cmp.Or(s.account, session["sso_account_id"]), cmp.Or(s.role, session["sso_role_name"])
	s.portal = portal{
		cfg: cfg, session: p.get("sso_session"), scopes: scopesOf(session),
		startURL: cmp.Or(p.get("sso_start_url"), session["sso_start_url"]), region: cmp.Or(p.get("sso_region"), session["sso_region"]),
	}
	if !IsRegion(s.region) {
		return nil, p.invalid("has an sso_region that is not a region")
	}
	return s.withToken(), nil
}

// ssoSession returns the role that the options name, with no profile.
func (cfg *Config) ssoSession() (ssoRole, error) {
	name := cfg.options.SSOSession
	session := cfg.section("sso-session", name)
	p := portal{cfg: cfg, session: name, startURL: session["sso_start_url"], region: session["sso_region"], scopes: scopesOf(session)}
	if p.startURL == "" || p.region == "" || !IsRegion(p.region) {
		hint := "add those two settings to ~/.aws/config, under [sso-session NAME]"
		if session == nil {
			hint = suggest.Hint(name, cfg.sectionNames("sso-session"), "", hint)
		}
		return ssoRole{}, fault.New(fault.Usage, fmt.Sprintf("the AWS config file has no sso-session %q with an sso_start_url and an sso_region", name), hint)
	}
	return ssoRole{portal: p, account: cfg.options.SSOAccount, role: cfg.options.SSORole}.withToken(), nil
}

// scopesOf gives every session the scope without which there is no refresh token.
func scopesOf(session map[string]string) []string {
	if session == nil {
		return nil
	}
	return strings.Fields(strings.ReplaceAll(cmp.Or(session["sso_registration_scopes"], accountScope), ",", " "))
}

func (s ssoRole) withToken() ssoRole {
	if text, err := s.cfg.caller.ReadFile(s.path()); err != nil || json.Unmarshal(text, &s.token) != nil {
		s.token = ssoToken{}
	}
	if _, own := portalRegion(s.startURL); !own && IsRegion(s.token.Region) { // a vanity URL may have led to another
		s.region = cmp.Or(s.token.Region, s.region)
	}
	return s
}

func (s ssoRole) checkLoggedIn() error {
	if s.token.AccessToken == "" {
		return fault.New(fault.LoginRequired, s.owner()+" has no SSO login", s.hint()).Of(fault.InteractiveLogin)
	}
	return nil
}

func (s ssoRole) owner() string {
	if s.profile == "" {
		return "session " + s.session
	}
	return "profile " + s.profile
}

func (s ssoRole) String() string { return "the SSO login of " + s.owner() }

func (s ssoRole) hint() string {
	if s.profile == "" {
		return "run `" + shell.Join("aws", "sso", "login", "--sso-session", s.session) + "`"
	}
	return "run `" + shell.Join("aws", "sso", "login", "--profile", s.profile) + "`"
}

// forPerson marks an error that a new login at the portal would fix.
func forPerson(err error) error {
	if fault.Is(err, fault.LoginRequired) {
		return fault.From(err).Of(fault.InteractiveLogin)
	}
	return err
}

func (s ssoRole) identify(login *sources.Inputs) {
	login.Add("sso", s.path(), s.account, s.role, s.cfg.EndpointURL("sso"))
	login.AddSecret(s.token.AccessToken)
	login.OpaqueToken = true
}

// portalAPI returns a client, with the token that its calls take.
func (s ssoRole) portalAPI(ctx context.Context) (*sso.Client, string, error) {
	client, err := s.cfg.HTTPClient()
	if err != nil {
		return nil, "", err
	}
	token, err := s.accessToken(ctx)
	options := sso.Options{Region: s.region, BaseEndpoint: optional(s.cfg.EndpointURL("sso")), HTTPClient: client, Retryer: s.cfg.Retryer(ctx, remote.Repeatable)}
	options.EndpointOptions.UseFIPSEndpoint, options.EndpointOptions.UseDualStackEndpoint = s.cfg.Variant("sso")
	return sso.New(options), token, forPerson(err)
}

func (s ssoRole) keys(ctx context.Context, _ sources.Login) (Keys, error) {
	client, token, err := s.portalAPI(ctx)
	if err != nil {
		return Keys{}, err
	}
	reply, err := client.GetRoleCredentials(ctx, &sso.GetRoleCredentialsInput{AccessToken: &token, AccountId: &s.account, RoleName: &s.role})
	subject := "SSO role " + s.role + " in account " + s.account
	if err != nil {
		failed := Failure("AWS SSO", "use "+subject, err, "check the account and the role's name, and that the role is assigned to you")
		if failed.Code == fault.LoginRequired {
			failed.Hint = s.hint()
		}
		return Keys{}, forPerson(failed)
	}
	keys := reply.RoleCredentials
	if keys == nil {
		return Keys{}, unreadable("AWS SSO")
	}
	return Keys{
		ID: aws.ToString(keys.AccessKeyId), Secret: aws.ToString(keys.SecretAccessKey), SessionToken: aws.ToString(keys.SessionToken),
		Expires: time.UnixMilli(keys.Expiration), Subject: subject,
	}, nil
}

// needsRefresh is true only near the token's end. It need only last one request,
// because a role's keys outlive it.
func (t ssoToken) needsRefresh() bool {
	expires, _ := parseTime(t.ExpiresAt)
	left := time.Until(expires)
	return left <= 0 || left <= time.Minute && t.RefreshToken != ""
}

func (s ssoRole) accessToken(ctx context.Context) (string, error) {
	if !s.token.needsRefresh() {
		return s.token.AccessToken, nil
	}
	token, err := refreshSaved(ctx, s.cfg.caller, s.path(), func(ctx context.Context, saved ssoToken) (ssoToken, error) {
		if !saved.needsRefresh() {
			return saved, nil
		}
		return s.refresh(ctx, saved)
	})
	return token.AccessToken, err
}

func (s ssoRole) refresh(ctx context.Context, token ssoToken) (ssoToken, error) {
	if token.RefreshToken == "" {
		return token, fault.New(fault.LoginRequired, s.String()+" has expired", s.hint())
	}
	client, err := s.client(ctx)
	if err != nil {
		return token, err
	}
	reply, err := client.CreateToken(ctx, &ssooidc.CreateTokenInput{
		GrantType: aws.String("refresh_token"), ClientId: &token.ClientID, ClientSecret: &token.ClientSecret, RefreshToken: &token.RefreshToken,
	})
	if err != nil {
		return token, refreshFailure("AWS SSO", s, err, s.hint())
	}
	token.AccessToken, token.ExpiresAt = aws.ToString(reply.AccessToken), timeAfter(reply.ExpiresIn)
	token.RefreshToken = cmp.Or(aws.ToString(reply.RefreshToken), token.RefreshToken)
	if token.AccessToken == "" {
		return token, unreadable("AWS SSO")
	}
	return token, nil
}
