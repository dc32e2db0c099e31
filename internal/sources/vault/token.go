package vault

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/hcl"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const homeToken = "~/.vault-token"

// givenToken is a token that the user supplied, or the helper that prints it.
// It has neither if none was found, which Vault Proxy may make up for.
type givenToken struct {
	// place is empty if there is no token.
	place         string
	value, helper string
}

func (t givenToken) describe() string {
	if t.place == "" {
		return "no token"
	}
	return "token from " + t.place
}

// findToken looks where the vault command does, after --token-file.
func (a *access) findToken(s *server) (givenToken, error) {
	env := s.env
	switch {
	case a.tokenFile != "":
		token, err := readSecret(env.c, "--token-file", a.tokenFile, "write a Vault token to it; the setting takes a path, not the token")
		return givenToken{place: a.tokenFile, value: token}, err
	case s.foreign:
		return givenToken{}, nil
	case env.get("TOKEN") != "":
		token, err := trimSecret(env.prefix+"TOKEN", env.get("TOKEN"))
		return givenToken{place: env.prefix + "TOKEN", value: token}, err
	}
	if helper, err := tokenHelper(env); helper != "" || err != nil {
		return givenToken{place: "the helper " + helper, helper: helper}, err
	}
	path := homeToken
	if env.prefix == "BAO_" {
		path = cmp.Or(env.get("TOKEN_PATH"), path)
	}
	content, err := env.c.ReadFile(env.c.HashiCorpPath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return givenToken{}, nil
	}
	if err != nil {
		return givenToken{}, fault.Wrap(fault.LoginRequired, err, "cannot read the Vault token", a.loginHint(env))
	}
	token, err := trimSecret(path, string(content))
	return givenToken{place: path, value: token}, err
}

// tokenHelper returns the program that ~/.vault or ~/.bao names, if any.
func tokenHelper(env environment) (string, error) {
	path := cmp.Or(env.get("CONFIG_PATH"), "~/."+env.program())
	content, err := env.c.ReadFile(env.c.HashiCorpPath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	hint := `it may hold only token_helper = "PATH", with any backslash doubled; to pass over it, set ` + env.prefix + "CONFIG_PATH=" + os.DevNull
	if err != nil {
		return "", fault.Wrap(fault.Usage, err, "cannot read the "+env.program()+" command's config", hint)
	}
	var config struct {
		TokenHelper string `hcl:"token_helper"`
	}
	if hcl.Unmarshal(content, &config) != nil { // its errors quote the file, where Ansible keeps a password
		return "", usage(path+" is not valid HCL", hint)
	}
	return env.c.Path(config.TokenHelper), nil
}

func (a *access) identifyToken(s *server, id *sources.Identity, login *sources.Inputs) error {
	token, err := a.findToken(s)
	if id.Origin = token.place; token.place != "" {
		id.Supplied = sources.Supplied{What: "your Vault " + token.describe(), HowToEnd: "run `" + s.env.program() + " token revoke -self` with it"}
	}
	login.Add(a.tokenFile, token.helper)
	if login.AddSecret(token.value); token.value == "" { // the two families have different advice for that
		login.Add(s.env.prefix)
	}
	if token.helper != "" {
		id.Helper = a.helper(s, token.helper)
	}
	return err
}

// helper is asked on every call, as by the vault command: it is where a login
// or a logout shows.
func (a *access) helper(s *server, program string) *sources.Helper {
	helper := &sources.Helper{Command: []string{program, "get"}, Hint: a.loginHint(s.env), EveryCall: true}
	if s.env.get("ADDR") == "" && a.envRule != envTerraform { // helpers keep one token for each address
		helper.Env = []string{s.env.prefix + "ADDR=" + s.address.String()}
	}
	helper.Inputs.Add(slices.Concat(helper.Command, helper.Env)...)
	helper.Inputs.AddHelper(s.env.c)
	helper.Parse = func(output []byte) (sources.Login, error) {
		token, err := trimSecret("the token helper's output", string(output))
		if err != nil {
			return sources.Login{}, err
		}
		return sources.Encode(sources.Login{Subject: "token from " + filepath.Base(program)}, token)
	}
	return helper
}

// adoptToken makes a login of the user's token. Learning when it ends takes
// one lookup, which is not repeated for a token whose uses are counted.
func (a *access) adoptToken(ctx context.Context, v *connection, answer sources.Login, previous *session) (session, error) {
	token, err := a.findToken(v.server)
	if err == nil && token.helper != "" {
		token.value, err = sources.Decode[string](answer)
	}
	if err != nil {
		return session{}, err
	}
	ageing := previous != nil && previous.Token == token.value
	if ageing && previous.Counted {
		return *previous, nil
	}
	s, err := a.lookUpToken(ctx, v, token)
	// Renewing a token that its owner has extended would shorten it.
	if err == nil && ageing && time.Until(s.Expires) < time.Duration(s.Life)*time.Second {
		s, err = s.renew(ctx, v)
		return s, explain(err, "")
	}
	return s, err
}

func (a *access) lookUpToken(ctx context.Context, v *connection, token givenToken) (session, error) {
	s := session{Token: token.value, Given: true, Subject: token.describe()}
	start := time.Now()
	secret, err := v.as(s.Token).read(ctx, lookupSelf)
	if r, ok := refused(err); ok && !r.outage() {
		switch {
		case s.Token == "" && !v.viaAgent:
			return s, a.noToken(v.server)
		case r.is(http.StatusNotFound) && r.says("no handler for route"): // which every Vault has, so no later 404 would mean absence
			return s, r.as(fault.Refused, "check Vault's address and namespace")
		case r.deadToken():
			return s, fault.New(fault.LoginRequired, "the Vault "+token.describe()+" has expired, was revoked or is not known at "+v.address.String(), a.loginHint(v.env)).Of(fault.EndedLogin)
		}
		return s, nil // without the default policy, a good token may not look itself up
	}
	if err != nil {
		return s, explain(err, "")
	}
	policies, _ := secret.TokenPolicies()
	renewable, _ := secret.TokenIsRenewable()
	s.Subject, s.Accessor = cmp.Or(secret.text("display_name"), s.Subject), secret.text("accessor")
	s.Expires, s.Life = after(start, secret.number("ttl")), secret.number("creation_ttl")
	s.Renewable, s.Counted = renewable && s.Token != "", secret.number("num_uses") != 0
	s.SeesItself = slices.Contains(policies, "default") || slices.Contains(policies, "root")
	if secret.number("num_uses") < 0 {
		return s, fault.New(fault.LoginRequired, "the Vault "+token.describe()+" had one use left, which looking it up has spent",
			"give a token with no use limit, or with one use more than it needs")
	}
	if s.Expires.IsZero() && secret.text("expire_time") != "" { // its ttl was rounded down to "no end"
		return s, fault.New(fault.LoginRequired, "the Vault "+token.describe()+" has expired", a.loginHint(v.env))
	}
	return s, nil
}

func (a *access) noToken(s *server) error {
	if s.foreign {
		return fault.New(fault.LoginRequired,
			"no Vault token for "+s.address.String()+": the one in the environment belongs to the server that "+s.env.prefix+"ADDR names, and was not sent",
			"give --token-file or --auth, or set "+s.env.prefix+"ADDR to this address")
	}
	return fault.New(fault.LoginRequired, "no Vault token was found",
		"run `"+s.env.program()+" login`, set "+s.env.prefix+"TOKEN, or choose a method with --auth")
}

// loginHint says how to replace a token that no longer works.
func (a *access) loginHint(env environment) string {
	switch {
	case a.needsPerson():
		return fault.LoginHint
	case a.method != authToken:
		return "raise the role's token_ttl and token_num_uses"
	case a.tokenFile != "":
		return "write a new token to the file that --token-file names"
	case env.get("TOKEN") != "":
		return "set " + env.prefix + "TOKEN to a new token, or unset it and run `" + env.program() + " login`"
	}
	return "run `" + env.program() + " login`"
}
