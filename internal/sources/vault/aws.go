package vault

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const callerIdentityRequest = "Action=GetCallerIdentity&Version=2011-06-15"

func awsChain(c *caller.Caller) (*awsauth.Chain, error) {
	config, err := awsauth.Load(c, awsauth.Options{})
	if err != nil {
		return nil, err
	}
	return config.Chain()
}

// identifyAWS puts the AWS keys first in the chain of logins. They have the
// eks source's inputs, so one role session or MFA code serves both.
func (a *access) identifyAWS(c *caller.Caller, id *sources.Identity) error {
	chain, err := awsChain(c)
	if err != nil {
		return err
	}
	origin := id.Origin
	chain.Identify(id)
	id.Origin = origin + ", from " + id.Origin
	return nil
}

func (*access) logInToAWS(ctx context.Context, c *caller.Caller, req sources.LoginRequest) (sources.Login, error) {
	chain, err := awsChain(c)
	if err != nil {
		return sources.Login{}, err
	}
	return chain.Login(ctx, req)
}

// stsEndpoint must match Vault's setting, not the caller's region, because it
// is Vault that sends the request.
func (a *access) stsEndpoint(ctx context.Context, c *caller.Caller) (awsauth.Endpoint, error) {
	if a.awsRegion == "" {
		return awsauth.Endpoint{URL: "https://sts.amazonaws.com", Region: "us-east-1"}, nil
	}
	config, err := awsauth.Load(c, awsauth.Options{Region: a.awsRegion})
	if err != nil {
		return awsauth.Endpoint{}, err
	}
	return config.STS(ctx)
}

// logInWithAWS hands Vault a signed GetCallerIdentity request.
func (a *access) logInWithAWS(ctx context.Context, v *connection, parent sources.Login) (session, error) {
	keys, err := awsauth.KeysOf(parent)
	if err != nil {
		return session{}, err
	}
	sts, err := a.stsEndpoint(ctx, v.env.c)
	if err != nil {
		return session{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, sts.URL+"/", strings.NewReader(callerIdentityRequest))
	if err != nil {
		return session{}, usage("the STS endpoint is not a URL", "check --aws-region and the AWS_ENDPOINT_URL variables")
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	if a.awsServerID != "" {
		req.Header.Set("X-Vault-AWS-IAM-Server-ID", a.awsServerID)
	}
	digest := sha256.Sum256([]byte(callerIdentityRequest))
	if err := v4.NewSigner().SignHTTP(ctx, keys.Credentials(), req, hex.EncodeToString(digest[:]), "sts", sts.Region, time.Now()); err != nil {
		return session{}, fault.Wrap(fault.Other, err, "cannot sign the login", "")
	}
	headers, err := json.Marshal(req.Header)
	if err != nil {
		return session{}, err
	}
	// Vault passes on the errors of STS, which quote the request.
	_, signature, _ := strings.Cut(req.Header.Get("Authorization"), "Signature=")
	v.hide(keys.SessionToken, signature)
	return a.submit(ctx, v, loginFields{
		Role: a.authRole, IAMMethod: req.Method, IAMURL: []byte(req.URL.String()), IAMHeaders: headers, IAMBody: []byte(callerIdentityRequest),
	})
}
