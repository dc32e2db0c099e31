package awsauth

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/kube-cred/kube-cred/internal/remote"
)

// attempts is how often the caller's settings have a request tried.
func (cfg *Config) attempts() int {
	if n, err := strconv.Atoi(cfg.setting("AWS_MAX_ATTEMPTS", "max_attempts")); err == nil && n > 0 {
		return n
	}
	if strings.EqualFold(cfg.setting("AWS_RETRY_MODE", "retry_mode"), "legacy") {
		return 5
	}
	return retry.DefaultMaxAttempts
}

// Retryer is the SDK's own, within ctx's time. A request that is safe only once
// is repeated only if AWS cannot have acted on it.
func (cfg *Config) Retryer(ctx context.Context, safety remote.Safety) aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = cfg.attempts(), ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			return remote.Pause(attempt-1, responseIn(err)), nil //nolint:bodyclose // the SDK has
		})
		o.Retryables = []retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			return aws.BoolTernary(worthRetrying(ctx, safety, err))
		})}
	})
}

func worthRetrying(ctx context.Context, safety remote.Safety, err error) bool {
	resp := responseIn(err) //nolint:bodyclose // the SDK has
	if resp == nil {
		_, unanswered := errors.AsType[*smithyhttp.RequestSendError](err)
		again, _ := safety.CheckRetry(ctx, nil, err)
		return unanswered && again
	}
	if resp.StatusCode == http.StatusOK { // XML that ends early, in a reply that states no length
		return safety == remote.Repeatable
	}
	// A new token or provider takes STS a moment to learn of.
	lagging := retry.RetryableErrorCode{Codes: map[string]struct{}{"InvalidIdentityToken": {}, "IDPCommunicationError": {}}}
	again, _ := safety.CheckRetry(ctx, resp, nil)
	throttled := retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
	return again || throttled && resp.StatusCode != http.StatusTooManyRequests || lagging.IsErrorRetryable(err).Bool()
}

// responseIn returns nil for a request that got none.
func responseIn(err error) *http.Response {
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && answer.Response != nil && answer.Response.Response != nil && answer.HTTPStatusCode() != 0 {
		return answer.Response.Response
	}
	return nil
}
