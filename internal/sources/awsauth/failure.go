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

// Refusal is an error that an AWS service answered with.
type Refusal struct {
	Status        int
	Code, Message string
}

// Fault describes the failed action. Only a denial's message is quoted: others,
// such as that for a bad signature, repeat the request with its session token.
func (r Refusal) Fault(service, action, hint string) *fault.Error {
	code, message := loginCode(r.Status), fmt.Sprintf("cannot %s: %s answered %d %s", action, service, r.Status, r.Code)
	switch strings.TrimSuffix(r.Code, "Exception") {
	case "AccessDenied":
		message += ": " + r.Message
	case "ExpiredToken", "InvalidClientTokenId", "UnrecognizedClient", "SignatureDoesNotMatch", "InvalidSignature":
		code, hint = fault.LoginRequired, "the credentials are wrong or have ended, or this machine's clock is off: log in to AWS again"
	case "InvalidIdentityToken":
		code = fault.LoginRequired
	case "Throttling", "RequestLimitExceeded", "IDPCommunicationError":
		code = fault.Unavailable
	case "RegionDisabled":
		hint = "activate STS in this region, in the account's IAM settings"
	}
	if code == fault.Unavailable {
		hint = "try again"
	}
	return fault.New(code, strings.TrimSpace(message), hint)
}

// loginCode never gives NotFound, which would pass for an absent cluster.
func loginCode(status int) fault.Code {
	if status == http.StatusNotFound {
		return fault.Refused
	}
	return remote.CodeForStatus(status)
}

// failure turns an SDK's error, whose text may quote a reply, into ours.
func failure(service, action string, err error, hint string) *fault.Error {
	if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return remote.Unreachable(service, unsent.Err, CAHint)
	}
	if canceled, ok := errors.AsType[*smithy.CanceledError](err); ok {
		return remote.Unreachable(service, canceled.Err, CAHint)
	}
	answer, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return fault.New(fault.Usage, "cannot "+action+": the settings do not make a valid request", "check the region and the AWS_ENDPOINT_URL variables")
	}
	refusal := Refusal{Status: answer.HTTPStatusCode()}
	if refusal.Status < http.StatusBadRequest {
		return unreadable(service)
	}
	if named, ok := errors.AsType[smithy.APIError](err); ok {
		refusal.Code, refusal.Message = named.ErrorCode(), named.ErrorMessage()
	}
	return refusal.Fault(service, action, hint)
}

// refreshFailure is [failure] where any refusal means that the login has ended.
func refreshFailure(service string, login fmt.Stringer, err error, hint string) error {
	failed := failure(service, "refresh "+login.String(), err, hint)
	if failed.Code == fault.Refused || failed.Code == fault.LoginRequired {
		failed.Code, failed.Hint = fault.LoginRequired, hint
	}
	return failed
}

func unreadable(service string) *fault.Error {
	return fault.New(fault.Unavailable, service+" sent an answer without credentials", "check its address and any proxy before it")
}

// shellWord quotes a profile's name for a command that the user is to paste.
func shellWord(word string) string {
	if strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-_./@") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
