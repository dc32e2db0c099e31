package eks

import (
	"context"
	"encoding/base64"
	"net/http"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const (
	// tokenLife is fixed by EKS, which demands X-Amz-Expires and then ignores it.
	tokenLife    = 15 * time.Minute
	tokenQuery   = "/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60"
	emptyPayload = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
)

// Issue presigns a GetCallerIdentity request, which the cluster sends to STS.
func (s *source) Issue(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Credential, error) {
	keys, err := awsauth.KeysOf(login)
	if err != nil {
		return kube.Credential{}, err
	}
	config, err := awsauth.Load(c, s.aws)
	if err != nil {
		return kube.Credential{}, err
	}
	sts, err := config.STS(ctx)
	if err != nil {
		return kube.Credential{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, sts.URL+tokenQuery, nil)
	if err != nil {
		return kube.Credential{}, fault.New(fault.Usage, "the STS endpoint is not a URL", "check the AWS_ENDPOINT_URL variables")
	}
	req.Header.Set("x-k8s-aws-id", s.cluster())
	now := time.Now().Truncate(time.Second)
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, keys.Credentials(), req, emptyPayload, "sts", sts.Region, now)
	if err != nil {
		return kube.Credential{}, fault.Wrap(fault.Other, err, "cannot sign the token", "")
	}
	return kube.Credential{Token: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed)), Expires: now.Add(tokenLife), References: references(keys)}, nil
}
