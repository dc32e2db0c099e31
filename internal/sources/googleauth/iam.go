package googleauth

import (
	"context"
	"encoding/json"
	"net/url"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

const accountPrefix = "projects/-/serviceAccounts/"

func (ch *Chain) iamURL() string { return ch.APIURL("iamcredentials") }

// callIAM calls a method of a service account in the IAM Credentials API.
func callIAM[Reply, Body any](ctx context.Context, ch *Chain, token Token, account, method string, body Body) (Reply, error) {
	encoded, _ := json.Marshal(body) // strings alone
	reply, err := Call[Reply](ctx, ch, token, Request{
		URL:  ch.iamURL() + "/v1/" + accountPrefix + url.PathEscape(account) + ":" + method,
		Body: encoded, Action: "act for " + account + " as " + token.Subject, Hint: impersonateHint,
	})
	if fault.Is(err, fault.NotFound) { // which would pass for an absent cluster
		err = fault.New(fault.Refused, err.Error(), impersonateHint)
	}
	return reply, err
}

func (ch *Chain) impersonateWith(ctx context.Context, token Token) (Token, error) {
	request := struct {
		Scope     []string `json:"scope"`
		Delegates []string `json:"delegates,omitempty"`
		Lifetime  string   `json:"lifetime"`
	}{Scope: scopes, Lifetime: "3600s"}
	for _, delegate := range ch.impersonate[:len(ch.impersonate)-1] {
		request.Delegates = append(request.Delegates, accountPrefix+delegate)
	}
	reply, err := callIAM[struct {
		AccessToken string
		ExpireTime  time.Time
	}](ctx, ch, token, ch.Email(), "generateAccessToken", request)
	if err == nil && reply.AccessToken == "" {
		err = unreadable("Google")
	}
	return Token{Value: reply.AccessToken, Expires: reply.ExpireTime, Subject: ch.Email()}, err
}

// SignJWT has Google sign the claims, which are JSON, as the service account.
func (ch *Chain) SignJWT(ctx context.Context, token Token, account string, claims []byte) (string, error) {
	reply, err := callIAM[struct{ SignedJWT string }](ctx, ch, token, account, "signJwt", struct {
		Payload string `json:"payload"`
	}{string(claims)})
	if err == nil && reply.SignedJWT == "" {
		err = unreadable("Google")
	}
	return reply.SignedJWT, err
}
