package googleauth

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"

	"cloud.google.com/go/auth/credentials/impersonate"

	"github.com/kube-cred/kube-cred/internal/fault"
)

func (ch *Chain) iamURL() string { return ch.APIURL("iamcredentials") }

// iamCall is for a method of a service account in the IAM Credentials API.
func (ch *Chain) iamCall(token Token, account, method string) Request {
	return Request{
		URL:    ch.iamURL() + "/v1/projects/-/serviceAccounts/" + url.PathEscape(account) + ":" + method,
		Action: "act for " + account + " as " + token.Subject, Hint: impersonateHint,
	}
}

// iamFailure leaves out the library's words, which may quote a reply.
func iamFailure(err error) error {
	failure, ours := errors.AsType[*fault.Error](err)
	switch {
	case !ours:
		return unreadable("Google")
	case failure.Code == fault.NotFound:
		return fault.New(fault.Refused, failure.Message, impersonateHint)
	}
	return failure
}

func (ch *Chain) impersonateWith(ctx context.Context, token Token) (Token, error) {
	transport, err := ch.authorized(token, ch.iamCall(token, ch.Email(), "generateAccessToken"))
	if err != nil {
		return Token{}, err
	}
	account, err := impersonate.NewCredentials(&impersonate.CredentialsOptions{
		TargetPrincipal: ch.Email(), Delegates: ch.impersonate[:len(ch.impersonate)-1], Scopes: scopes,
		Client: &http.Client{Transport: transport}, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return Token{}, iamFailure(err)
	}
	issued, err := account.Token(ctx)
	if err != nil || issued.Value == "" {
		return Token{}, iamFailure(err)
	}
	return Token{Value: issued.Value, Expires: issued.Expiry, Subject: ch.Email()}, nil
}

// SignJWT has Google sign the claims, which are JSON, as the service account.
func (ch *Chain) SignJWT(ctx context.Context, token Token, account string, claims []byte) (string, error) {
	call := ch.iamCall(token, account, "signJwt")
	call.Body, _ = json.Marshal(struct { // a string always encodes
		Payload string `json:"payload"`
	}{string(claims)})
	reply, err := Call[struct{ SignedJWT string }](ctx, ch, token, call)
	if err != nil || reply.SignedJWT == "" {
		return "", iamFailure(err)
	}
	return reply.SignedJWT, nil
}
