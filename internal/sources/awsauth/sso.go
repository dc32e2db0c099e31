package awsauth

import (
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sso"
	"github.com/aws/aws-sdk-go-v2/service/ssooidc"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/shell"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// ssoRole is a role reached with the token that `aws sso login` saved.
type ssoRole struct {
	cfg                            *Config
	profile, account, role, region string
	path                           string
	token                          ssoToken
}

type ssoToken struct {
	AccessToken  string `json:"accessToken"`
	ExpiresAt    string `json:"expiresAt"`
	RefreshToken string `json:"refreshToken"`
	ClientID     string `json:"clientId"`
	ClientSecret string `json:"clientSecret"`
}

func (cfg *Config) sso(p profile) (provider, error) {
	s := ssoRole{cfg: cfg, profile: p.name, account: p.get("sso_account_id"), role: p.get("sso_role_name")}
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
	if s.region = cmp.Or(p.get("sso_region"), session["sso_region"]); !isRegion(s.region) {
		return nil, p.invalid("has an sso_region that is not a region")
	}
	name := sha1.Sum([]byte(cmp.Or(p.get("sso_session"), p.get("sso_start_url"))))
	s.path = filepath.Join(cfg.caller.Home(), ".aws", "sso", "cache", fmt.Sprintf("%x.json", name))
	text, err := cfg.caller.ReadFile(s.path)
	if err != nil || json.Unmarshal(text, &s.token) != nil || s.token.AccessToken == "" {
		return nil, fault.New(fault.LoginRequired, "profile "+p.name+" has no SSO login", s.hint())
	}
	return s, nil
}

func (s ssoRole) String() string { return "the SSO login of profile " + s.profile }

func (s ssoRole) hint() string { return "run `aws sso login --profile " + shell.Join(s.profile) + "`" }

func (s ssoRole) identify(login *sources.Inputs) {
	login.Add("sso", s.path, s.account, s.role, s.cfg.EndpointURL("sso"))
	login.AddSecret(s.token.AccessToken)
}

func (s ssoRole) keys(ctx context.Context, _ sources.Login) (Keys, error) {
	client, err := s.cfg.HTTPClient()
	if err != nil {
		return Keys{}, err
	}
	token, err := s.accessToken(ctx, client)
	if err != nil {
		return Keys{}, err
	}
	options := sso.Options{Region: s.region, BaseEndpoint: optional(s.cfg.EndpointURL("sso")), HTTPClient: client, Retryer: s.cfg.Retryer(ctx, remote.Repeatable)}
	options.EndpointOptions.UseFIPSEndpoint, options.EndpointOptions.UseDualStackEndpoint = s.cfg.Variant("sso")
	reply, err := sso.New(options).GetRoleCredentials(ctx, &sso.GetRoleCredentialsInput{AccessToken: &token, AccountId: &s.account, RoleName: &s.role})
	subject := "SSO role " + s.role + " in account " + s.account
	if err != nil {
		return Keys{}, Failure("AWS SSO", "use "+subject, err, s.hint()+", and check that the role is assigned to you")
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

func (s ssoRole) accessToken(ctx context.Context, client aws.HTTPClient) (string, error) {
	if !s.token.needsRefresh() {
		return s.token.AccessToken, nil
	}
	token, err := refreshSaved(ctx, s.cfg.caller, s.path, func(ctx context.Context, saved ssoToken) (ssoToken, error) {
		if !saved.needsRefresh() {
			return saved, nil
		}
		return s.refresh(ctx, client, saved)
	})
	return token.AccessToken, err
}

func (s ssoRole) refresh(ctx context.Context, client aws.HTTPClient, token ssoToken) (ssoToken, error) {
	if token.RefreshToken == "" {
		return token, fault.New(fault.LoginRequired, s.String()+" has expired", s.hint())
	}
	options := ssooidc.Options{Region: s.region, BaseEndpoint: optional(s.cfg.EndpointURL("sso_oidc")), HTTPClient: client, Retryer: s.cfg.Retryer(ctx, remote.Once)}
	options.EndpointOptions.UseFIPSEndpoint, options.EndpointOptions.UseDualStackEndpoint = s.cfg.Variant("sso_oidc")
	reply, err := ssooidc.New(options).CreateToken(ctx, &ssooidc.CreateTokenInput{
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
