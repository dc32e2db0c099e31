package googleauth

import (
	"context"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// givenToken is a token that a variable or a file holds.
type givenToken struct{ value, place, path string }

func newGivenToken(value, place string) (givenToken, error) {
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }) {
		return givenToken{}, fault.New(fault.Usage, place+" holds more than an access token", "give the bare token, as `gcloud auth print-access-token` prints it")
	}
	return givenToken{value: value, place: place}, nil
}

func (s *settings) tokenFile(path, namedBy string) (credential, error) {
	value, err := sources.ReadSecret(s.caller, path, namedBy)
	if err != nil {
		return nil, err
	}
	given, err := newGivenToken(value, namedBy)
	given.path = s.caller.Path(path)
	return given, err
}

func (g givenToken) String() string { return g.place }

func (g givenToken) email() string { return "" }

func (g givenToken) sealable() bool { return false }

func (g givenToken) identify(login *sources.Inputs) {
	login.Add("token", g.place, g.path)
	login.AddSecret(g.value)
	login.OpaqueToken = true
}

func (g givenToken) token(context.Context) (Token, error) {
	return Token{Value: g.value, Subject: "an access token"}, nil
}
