package awsauth

import (
	"context"
	"crypto/rand"
	"crypto/sha1"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssooidc"
	"github.com/aws/aws-sdk-go-v2/service/ssooidc/types"
	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/browser"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

const (
	accountScope = "sso:account:access"
	// redirectPath is the AWS CLI's, which IAM Identity Center is known to allow.
	redirectPath = "/oauth/callback"
	portalHint   = "check sso_start_url and sso_region in the AWS config file"
)

// portal is where a person logs in to IAM Identity Center.
type portal struct {
	cfg *Config
	// session is empty for an older profile, which has these settings itself.
	session          string
	startURL, region string
	scopes           []string
	// address is where startURL leads. It is known only during a login.
	address string
}

// savedToken is a file of the AWS CLI's cache, which every SDK reads.
type savedToken struct {
	StartURL            string `json:"startUrl"`
	Region              string `json:"region"`
	AccessToken         string `json:"accessToken"`
	ExpiresAt           string `json:"expiresAt"`
	ClientID            string `json:"clientId"`
	ClientSecret        string `json:"clientSecret"`
	RegistrationExpires string `json:"registrationExpiresAt"`
	RefreshToken        string `json:"refreshToken,omitempty"`
}

// SavedLogin returns the SSO login that the keys would come from, or nil.
func (cfg *Config) SavedLogin() *sources.SavedLogin {
	if chain, err := cfg.choose(); err == nil {
		if role, ok := chain.first.(ssoRole); ok {
			return role.savedLogin()
		}
	}
	return nil
}

func (s ssoRole) savedLogin() *sources.SavedLogin {
	login := &sources.SavedLogin{Name: "the SSO session " + s.session, Key: s.path(), Make: s.logIn}
	if s.session == "" {
		login.Name = "the SSO portal " + s.startURL
	}
	switch {
	case s.token.AccessToken == "":
	case s.madeByCLI():
		login.Supplied = sources.Supplied{What: "the AWS CLI's own login to " + login.Name, HowToEnd: "run `aws sso logout`"}
	default:
		login.End, login.SharedWith = s.logOut, "the AWS CLI and Terraform's aws provider"
	}
	return login
}

func (p portal) path() string {
	name := p.session
	if name == "" {
		name = p.startURL
	}
	return filepath.Join(p.cfg.caller.Home(), ".aws", "sso", "cache", fmt.Sprintf("%x.json", sha1.Sum([]byte(name))))
}

func (p portal) client(ctx context.Context) (*ssooidc.Client, error) {
	client, err := p.cfg.HTTPClient()
	if err != nil {
		return nil, err
	}
	options := ssooidc.Options{Region: p.region, BaseEndpoint: optional(p.cfg.EndpointURL("sso_oidc")), HTTPClient: client, Retryer: p.cfg.Retryer(ctx, remote.Once)}
	options.EndpointOptions.UseFIPSEndpoint, options.EndpointOptions.UseDualStackEndpoint = p.cfg.Variant("sso_oidc")
	return ssooidc.New(options), nil
}

// logIn does what `aws sso login` does, which gives an older profile the device code.
func (p portal) logIn(ctx context.Context, person sources.Person) error {
	if err := os.MkdirAll(filepath.Dir(p.path()), 0o700); err != nil { // before the person's time is spent
		return p.cannotSave(err)
	}
	address, region, err := p.locate(ctx)
	if err != nil {
		return err
	}
	if region != p.region {
		person.Tell(fmt.Sprintf("The portal is in %s. Set sso_region to that in the AWS config file, or other AWS tools cannot use this login.", region))
	}
	p.address, p.region = address, region
	client, err := p.client(ctx)
	if err != nil {
		return err
	}
	request, grant := &ssooidc.RegisterClientInput{ClientName: aws.String("kube-cred"), ClientType: aws.String("public"), Scopes: p.scopes}, p.grantByDevice
	if p.session != "" && person.HasBrowser() {
		request.GrantTypes, request.IssuerUrl = []string{"authorization_code", "refresh_token"}, &p.address
		request.RedirectUris, grant = []string{"http://127.0.0.1" + redirectPath}, p.grantByRedirect
	}
	registered, err := client.RegisterClient(ctx, request)
	if err != nil {
		return portalFailure(err)
	}
	granted, err := grant(ctx, client, registered, person)
	if err != nil {
		return err
	}
	if aws.ToString(granted.AccessToken) == "" {
		return unreadable("AWS SSO")
	}
	text, _ := json.Marshal(savedToken{ // only strings
		StartURL: p.startURL, Region: p.region, AccessToken: *granted.AccessToken, ExpiresAt: timeAfter(granted.ExpiresIn), RefreshToken: aws.ToString(granted.RefreshToken),
		ClientID: aws.ToString(registered.ClientId), ClientSecret: aws.ToString(registered.ClientSecret),
		RegistrationExpires: time.Unix(registered.ClientSecretExpiresAt, 0).UTC().Format(time.RFC3339),
	})
	if err := userfile.Write(ctx, p.path(), append(text, '\n'), userfile.Options{}, nil); err != nil {
		return p.cannotSave(err)
	}
	return nil
}

func (p portal) cannotSave(err error) error {
	return fault.Wrap(fault.Other, err, "cannot save the SSO login", "make "+filepath.Dir(p.path())+" writable")
}

func (p portal) grantByRedirect(ctx context.Context, client *ssooidc.Client, registered *ssooidc.RegisterClientOutput, person sources.Person) (*ssooidc.CreateTokenOutput, error) {
	options := client.Options()
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx, ssooidc.EndpointParameters{
		Region: &p.region, Endpoint: options.BaseEndpoint,
		UseFIPS:      aws.Bool(options.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
		UseDualStack: aws.Bool(options.EndpointOptions.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "AWS SSO has no such endpoint in "+p.region, portalHint)
	}
	redirect, err := browser.Listen(0, redirectPath)
	if err != nil {
		return nil, err
	}
	defer redirect.Close()
	state, verifier, back := rand.Text(), oauth2.GenerateVerifier(), fmt.Sprintf("http://127.0.0.1:%d%s", redirect.Port(), redirectPath)
	query := url.Values{
		"response_type": {"code"}, "client_id": {aws.ToString(registered.ClientId)}, "redirect_uri": {back}, "state": {state},
		"code_challenge_method": {"S256"}, "code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "scopes": {strings.Join(p.scopes, " ")},
	}
	form, err := redirect.Await(ctx, person, endpoint.URI.JoinPath("authorize").String()+"?"+query.Encode(), state)
	if err != nil {
		return nil, err
	}
	granted, err := client.CreateToken(ctx, &ssooidc.CreateTokenInput{
		GrantType: aws.String("authorization_code"), ClientId: registered.ClientId, ClientSecret: registered.ClientSecret,
		Code: aws.String(form.Get("code")), CodeVerifier: &verifier, RedirectUri: &back,
	})
	return granted, portalFailure(err)
}

func (p portal) grantByDevice(ctx context.Context, client *ssooidc.Client, registered *ssooidc.RegisterClientOutput, person sources.Person) (*ssooidc.CreateTokenOutput, error) {
	started, err := client.StartDeviceAuthorization(ctx, &ssooidc.StartDeviceAuthorizationInput{ClientId: registered.ClientId, ClientSecret: registered.ClientSecret, StartUrl: &p.address})
	if err != nil {
		return nil, portalFailure(err)
	}
	code := browser.DeviceCode{
		Page: aws.ToString(started.VerificationUriComplete), Code: aws.ToString(started.UserCode),
		Interval: time.Duration(started.Interval) * time.Second, Life: time.Duration(started.ExpiresIn) * time.Second,
	}
	if code.Page == "" {
		code.Page = aws.ToString(started.VerificationUri)
	}
	return browser.AwaitDevice(ctx, person, code, func(ctx context.Context) (*ssooidc.CreateTokenOutput, error) {
		granted, err := client.CreateToken(ctx, &ssooidc.CreateTokenInput{
			GrantType: aws.String("urn:ietf:params:oauth:grant-type:device_code"), ClientId: registered.ClientId, ClientSecret: registered.ClientSecret, DeviceCode: started.DeviceCode,
		})
		return granted, portalFailure(err)
	})
}

func portalFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case holds[*types.AuthorizationPendingException](err):
		return browser.ErrPending
	case holds[*types.SlowDownException](err):
		return browser.ErrSlowDown
	case holds[*types.ExpiredTokenException](err):
		return fault.Wrap(fault.LoginRequired, browser.ErrExpired, "the SSO login took too long", "try again")
	case holds[*types.AccessDeniedException](err):
		return browser.Refused("access_denied")
	}
	return Failure("AWS SSO", "log in to IAM Identity Center", err, portalHint)
}

func holds[E error](err error) bool {
	_, is := errors.AsType[E](err)
	return is
}
