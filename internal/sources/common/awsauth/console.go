package awsauth

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/signin"
	"github.com/aws/aws-sdk-go-v2/service/signin/types"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// consoleRefresh is how early the 15-minute keys are replaced. The SDK's own
// provider waits for their end, and so would sign tokens with seconds to live.
const consoleRefresh = 6 * time.Minute

// consoleLogin is the session that `aws login` saved.
type consoleLogin struct {
	cfg                    *Config
	profile, session, path string
	region                 string
	token                  consoleToken
	key                    *ecdsa.PrivateKey
}

type consoleToken struct {
	AccessToken struct {
		AccessKeyID     string `json:"accessKeyId"`
		SecretAccessKey string `json:"secretAccessKey"`
		SessionToken    string `json:"sessionToken"`
		AccountID       string `json:"accountId"`
		ExpiresAt       string `json:"expiresAt"`
	} `json:"accessToken"`
	RefreshToken string `json:"refreshToken"`
	ClientID     string `json:"clientId"`
	DPoPKey      string `json:"dpopKey"`
	Region       string `json:"signInRegion,omitempty"`
}

func (cfg *Config) consoleLogin(p profile) (provider, error) {
	l := consoleLogin{cfg: cfg, profile: p.name, session: p.get("login_session")}
	if l.session == "" {
		return nil, nil
	}
	directory := cmp.Or(cfg.env("AWS_LOGIN_CACHE_DIRECTORY"), "~/.aws/login/cache")
	l.path = cfg.caller.Path(filepath.Join(directory, fmt.Sprintf("%x.json", sha256.Sum256([]byte(l.session)))))
	if text, err := cfg.caller.ReadFile(l.path); err == nil && json.Unmarshal(text, &l.token) == nil {
		if block, _ := pem.Decode([]byte(l.token.DPoPKey)); block != nil {
			l.key, _ = x509.ParseECPrivateKey(block.Bytes)
		}
	}
	if l.key == nil || l.key.Curve != elliptic.P256() || l.token.RefreshToken == "" {
		return nil, fault.New(fault.LoginRequired, "profile "+p.name+" has no saved login", l.hint())
	}
	// The login was made in the profile's region, whichever the cluster is in.
	l.region = cmp.Or(l.token.Region, p.get("region"), cfg.region, HomeRegion(l.session))
	return l, nil
}

func (l consoleLogin) String() string { return "the login of profile " + l.profile }

func (l consoleLogin) hint() string { return "run `aws login --profile " + shell.Join(l.profile) + "`" }

// identify uses the key, which is new with each login and outlasts refreshes.
func (l consoleLogin) identify(login *sources.Inputs) {
	login.Add("login", l.path, l.cfg.EndpointURL("signin"))
	login.AddSecret(l.token.DPoPKey)
}

func (l consoleLogin) keys(ctx context.Context, _ sources.Login) (Keys, error) {
	lasts := func(token consoleToken) bool { return time.Until(l.keysOf(token).Expires) > consoleRefresh }
	saved := l.keysOf(l.token)
	if lasts(l.token) {
		return saved, nil
	}
	fresh, err := refreshSaved(ctx, l.cfg.caller, l.path, func(ctx context.Context, token consoleToken) (consoleToken, error) {
		if lasts(token) || token.DPoPKey != l.token.DPoPKey {
			return token, nil
		}
		l.token = token
		return l.refresh(ctx)
	})
	switch {
	case err == nil:
		return l.keysOf(fresh), nil
	case time.Until(saved.Expires) > time.Minute: // they outlive the login
		return saved, nil
	}
	return Keys{}, err
}

func (l consoleLogin) keysOf(token consoleToken) Keys {
	keys := token.AccessToken
	expires, _ := parseTime(keys.ExpiresAt)
	return Keys{ID: keys.AccessKeyID, Secret: keys.SecretAccessKey, SessionToken: keys.SessionToken, Expires: expires, Subject: l.session}
}

func (l consoleLogin) refresh(ctx context.Context) (consoleToken, error) {
	client, err := l.cfg.HTTPClient()
	if err != nil {
		return consoleToken{}, err
	}
	reply, err := signin.New(signin.Options{
		Region: l.region, BaseEndpoint: optional(l.cfg.EndpointURL("signin")),
		HTTPClient: dpopClient{client, l.key}, Retryer: l.cfg.Retryer(ctx, remote.Once),
	}).CreateOAuth2Token(ctx, &signin.CreateOAuth2TokenInput{TokenInput: &types.CreateOAuth2TokenRequestBody{
		GrantType: aws.String("refresh_token"), ClientId: &l.token.ClientID, RefreshToken: &l.token.RefreshToken,
	}})
	if err != nil {
		return consoleToken{}, refreshFailure("AWS sign-in", l, err, l.hint())
	}
	output := reply.TokenOutput
	if output == nil || output.AccessToken == nil {
		return consoleToken{}, unreadable("AWS sign-in")
	}
	fresh := l.token
	fresh.RefreshToken = cmp.Or(aws.ToString(output.RefreshToken), fresh.RefreshToken)
	fresh.AccessToken.AccessKeyID = aws.ToString(output.AccessToken.AccessKeyId)
	fresh.AccessToken.SecretAccessKey = aws.ToString(output.AccessToken.SecretAccessKey)
	fresh.AccessToken.SessionToken = aws.ToString(output.AccessToken.SessionToken)
	fresh.AccessToken.ExpiresAt = timeAfter(aws.ToInt32(output.ExpiresIn))
	return fresh, nil
}
