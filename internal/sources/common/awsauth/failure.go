package awsauth

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
)

// CAHint says how to trust a private CA for AWS's services.
const CAHint = "set AWS_CA_BUNDLE to a PEM file that has the CA"

// Failure turns an SDK's error, whose text may quote a reply, into ours. Only a
// denial's message is quoted: others, such as that for a bad signature, repeat
// the request with its session token.
func Failure(service, action string, err error, hint string) *fault.Error {
	if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return remote.Unreachable(service, unsent.Err, CAHint)
	}
	if canceled, ok := errors.AsType[*smithy.CanceledError](err); ok {
		return remote.Unreachable(service, canceled.Err, CAHint)
	}
	resp := responseIn(err) //nolint:bodyclose // the SDK has
	if resp == nil {
		return fault.New(fault.Usage, "cannot "+action+": the settings do not make a valid request", "check the region and the AWS_ENDPOINT_URL variables")
	}
	if resp.StatusCode < http.StatusBadRequest {
		return unreadable(service)
	}
	named, own := errors.AsType[smithy.APIError](err)
	answer := remote.Answer{Service: service, Status: resp.StatusCode, Own: own && named.ErrorCode() != "" && named.ErrorCode() != "UnknownError"}
	if !answer.Own {
		return answer.Fault("", "")
	}
	failed := answer.LoginFault(fmt.Sprintf("cannot %s: %s answered %d %s", action, service, answer.Status, named.ErrorCode()), hint)
	switch strings.TrimSuffix(named.ErrorCode(), "Exception") {
	case "AccessDenied":
		failed.Message += ": " + named.ErrorMessage()
	case "ExpiredToken", "InvalidClientTokenId", "UnrecognizedClient", "SignatureDoesNotMatch", "InvalidSignature":
		failed.Code, failed.Hint = fault.LoginRequired, "the credentials are wrong or have ended, the region is not enabled in the account, or this machine's clock is off: check those, or log in to AWS again"
	case "InvalidIdentityToken":
		failed.Code = fault.LoginRequired
	case "Throttling", "RequestLimitExceeded", "IDPCommunicationError", "SlowDown":
		failed.Code, failed.Hint = fault.Unavailable, "try again"
	case "RegionDisabled":
		failed.Hint = "activate STS in this region, in the account's IAM settings"
	}
	return failed
}

// refreshFailure is [Failure] where any refusal means that the login has ended.
func refreshFailure(service string, login fmt.Stringer, err error, hint string) error {
	failed := Failure(service, "refresh "+login.String(), err, hint)
	if failed.Code == fault.Refused || failed.Code == fault.LoginRequired {
		failed.Code, failed.Hint = fault.LoginRequired, hint
	}
	return failed
}

func unreadable(service string) *fault.Error {
	return fault.New(fault.Unavailable, service+" sent an answer without credentials", "check its address and any proxy before it")
}
