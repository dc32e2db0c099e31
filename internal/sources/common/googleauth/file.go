package googleauth

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/auth/credentials"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const renewHint = "check that the credential has not been revoked or disabled, and that this machine's clock is right"

// document is what decides the identity in a credentials file.
type document struct {
	Type             credentials.CredType `json:"type"`
	Account          string               `json:"account"`
	ClientEmail      string               `json:"client_email"`
	PrivateKey       string               `json:"private_key"`
	RefreshToken     string               `json:"refresh_token"`
	ImpersonationURL string               `json:"service_account_impersonation_url"`
	Source           *document            `json:"source_credentials"`
	External         external             `json:"credential_source"`
}

// file is a credentials file, or its contents from a variable.
type file struct {
	settings *settings
	text     string
	// place says where it came from, and hint what to do if it is refused.
	place, path, hint string
	document          document
	// subjectToken is the content of an external account's token file.
	subjectToken string
}

func (s *settings) readFile(path, place, hint string) (credential, error) {
	text, err := sources.ReadSecret(s.caller, path, place)
	if err != nil {
		return nil, err
	}
	f, err := s.parseFile(text, place, hint)
	f.path = s.caller.Path(path)
	return f, err
}

func (s *settings) parseFile(text, place, hint string) (file, error) {
	f := file{settings: s, text: text, place: place, hint: hint}
	if json.Unmarshal([]byte(text), &f.document) != nil {
		return f, fault.New(fault.Usage, "the credentials in "+place+" are not valid JSON", "use the file as Google wrote it, without quotes around it or base64")
	}
	root := f.root()
	supported := []credentials.CredType{credentials.ServiceAccount, credentials.AuthorizedUser, credentials.ExternalAccount, credentials.ExternalAccountAuthorizedUser}
	if !slices.Contains(supported, root.Type) {
		return f, fault.New(fault.Usage, "the credentials in "+place+" are of a type that is not supported",
			"use a service account's key, a user's login, or the configuration for an external or impersonated account")
	}
	var err error
	if root.External.File != "" {
		f.subjectToken, err = sources.ReadSecret(s.caller, root.External.File, "credential_source.file in "+place)
	}
	return f, err
}

// root returns the credential under any impersonation.
func (f file) root() *document {
	d := &f.document
	for d.Type == credentials.ImpersonatedServiceAccount && d.Source != nil {
		d = d.Source
	}
	return d
}

func (f file) String() string { return f.place }

func (f file) email() string {
	if target, ok := strings.CutSuffix(path.Base(f.document.ImpersonationURL), ":generateAccessToken"); ok {
		return target
	}
	return cmp.Or(f.document.ClientEmail, f.document.Account)
}

func (f file) sealable() bool {
	return cmp.Or(f.root().PrivateKey, f.root().RefreshToken, f.subjectToken) != ""
}

func (f file) tokenURL() string { return f.settings.property("auth", "token_host") }

func (f file) identify(login *sources.Inputs) {
	login.Add("file", f.path, string(f.document.Type), f.email(), f.tokenURL())
	if root := f.root(); root.Type == credentials.ExternalAccount {
		login.Add(f.text)
		login.AddSecret(f.subjectToken)
		root.External.identify(f.settings, login)
		return
	}
	login.AddSecret(f.text)
	login.OpaqueToken = f.email() == "" // as in a person's file
}

func (f file) token(ctx context.Context) (Token, error) {
	if err := f.root().External.checkCommand(f.settings.caller); err != nil {
		return Token{}, err
	}
	client, err := f.settings.httpClient()
	if err != nil {
		return Token{}, err
	}
	watcher := &refusalWatcher{next: client.Transport, file: f}
	client.Transport = watcher
	options := &credentials.DetectOptions{
		Scopes: scopes, TokenURL: f.tokenURL(), Client: client, DisableAsyncRefresh: true,
		Logger: slog.New(slog.DiscardHandler), // its debug log holds tokens
	}
	if f.root().External.Certificate != nil {
		options.Client = nil // the library then builds one that presents the certificate
	}
	// The library's errors quote files, replies and programs' output, so none is passed on.
	loaded, err := credentials.NewCredentialsFromJSON(f.document.Type, []byte(f.text), options)
	if err != nil {
		return Token{}, fault.New(fault.Usage, "the credentials in "+f.place+" are incomplete", "use the file as Google wrote it")
	}
	token, err := loaded.Token(ctx)
	switch {
	case err == nil && token.Value != "":
		return Token{Value: token.Value, Expires: token.Expiry, Subject: cmp.Or(f.email(), string(f.document.Type)+" in "+f.place)}, nil
	case watcher.failure != nil:
		return Token{}, watcher.failure
	case watcher.answered:
		return Token{}, unreadable("Google")
	case f.root().Type == credentials.ExternalAccount:
		return Token{}, fault.New(fault.LoginRequired, "the credential_source in "+f.place+" gave no token", f.root().External.hint())
	default:
		return Token{}, fault.New(fault.Usage, "the key or refresh token in "+f.place+" is damaged", "use the file as Google wrote it")
	}
}
