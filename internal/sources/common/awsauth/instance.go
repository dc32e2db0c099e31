package awsauth

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// overdueLife is given to keys that the service goes on serving at their end.
// It does so while it cannot renew them, and AWS then goes on accepting them.
const overdueLife = 10 * time.Minute

// instance is the role of an EC2 instance.
type instance struct{ cfg *Config }

func (cfg *Config) instance() (provider, error) {
	if cfg.metadataURL() == "" {
		return nil, nil
	}
	return instance{cfg}, nil
}

func (i instance) String() string { return "the EC2 instance's role" }

func (i instance) identify(login *sources.Inputs) { login.Add("instance", i.cfg.metadataURL()) }

func (i instance) keys(ctx context.Context, _ sources.Login) (Keys, error) {
	keys, err := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = i.cfg.metadataClient() }).Retrieve(ctx)
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && remote.Repeatable.Retries(answer.HTTPStatusCode()) {
		return Keys{}, fault.New(fault.Unavailable, "the instance metadata service answered "+strconv.Itoa(answer.HTTPStatusCode()), "try again")
	}
	if errors.Is(err, remote.ErrCutShort) {
		return Keys{}, remote.Unreachable("the instance metadata service", remote.ErrCutShort, "")
	}
	if err != nil {
		return Keys{}, i.cfg.noKeys()
	}
	if time.Until(keys.Expires) < time.Minute {
		keys.Expires = time.Now().Add(overdueLife)
	}
	return Keys{ID: keys.AccessKeyID, Secret: keys.SecretAccessKey, SessionToken: keys.SessionToken, Expires: keys.Expires, Subject: i.String()}, nil
}

// metadataURL is empty where the metadata service is not to be asked.
func (cfg *Config) metadataURL() string {
	if strings.EqualFold(cfg.env("AWS_EC2_METADATA_DISABLED"), "true") {
		return ""
	}
	standard := "http://169.254.169.254"
	if strings.EqualFold(cfg.setting("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "ec2_metadata_service_endpoint_mode"), "IPv6") {
		standard = "http://[fd00:ec2::254]"
	}
	return strings.TrimSuffix(cmp.Or(cfg.setting("AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint"), standard), "/")
}

// metadataClient gives up on silence as soon as the CLI does, since most callers that get
// this far are not on EC2.
func (cfg *Config) metadataClient() *imds.Client {
	seconds, _ := strconv.Atoi(cfg.setting("AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout"))
	attempts, _ := strconv.Atoi(cfg.setting("AWS_METADATA_SERVICE_NUM_ATTEMPTS", "metadata_service_num_attempts"))
	retryer := retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.MaxBackoff = max(attempts, retry.DefaultMaxAttempts), remote.FirstPause
		o.Retryables = []retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			resp := responseIn(err) //nolint:bodyclose // the SDK has
			return aws.BoolTernary(errors.Is(err, remote.ErrCutShort) || resp == nil && attempts > 1 || resp != nil && remote.Repeatable.Retries(resp.StatusCode))
		})}
	})
	return imds.New(imds.Options{
		Endpoint: cfg.metadataURL(), ClientEnableState: imds.ClientEnabled, Retryer: retryer, DisableDefaultMaxBackoff: true,
		HTTPClient: localClient(time.Duration(max(seconds, 1)) * time.Second), DisableDefaultTimeout: true,
		EnableFallback: aws.BoolTernary(!cfg.enabled("AWS_EC2_METADATA_V1_DISABLED", "ec2_metadata_v1_disabled")),
	})
}

// instanceRegion is empty anywhere but on EC2.
func (cfg *Config) instanceRegion(ctx context.Context) string {
	reply, err := cfg.metadataClient().GetMetadata(ctx, &imds.GetMetadataInput{Path: "placement/region"})
	if err != nil {
		return ""
	}
	defer reply.Content.Close()
	region, err := io.ReadAll(io.LimitReader(reply.Content, maxReply))
	if err != nil || !IsRegion(string(region)) {
		return ""
	}
	return string(region)
}

// localClient uses no proxy, which would answer for the proxy's own machine.
func localClient(timeout time.Duration) *http.Client {
	return &http.Client{Timeout: timeout, Transport: remote.Whole(&http.Transport{DisableKeepAlives: true}), CheckRedirect: remote.RefuseRedirect}
}
