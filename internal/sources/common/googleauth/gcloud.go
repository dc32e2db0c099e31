package googleauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/inifile"
)

const gcloudLogin = "run `gcloud auth login`, or choose other credentials with --credentials"

// overrides are the variables that replace or follow gcloud's account.
var overrides = []string{
	"CLOUDSDK_AUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE",
	"CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", "CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT",
}

func (s *settings) gcloudDirectory() string {
	if chosen := s.env("CLOUDSDK_CONFIG"); chosen != "" {
		return s.caller.Path(chosen)
	}
	return s.usualDirectory()
}

func (s *settings) gcloudIsSetUp() bool {
	isSet := func(variable string) bool { return s.env(variable) != "" }
	return s.caller.Exists(filepath.Join(s.gcloudDirectory(), "configurations")) ||
		slices.ContainsFunc(overrides, isSet) || isSet("CLOUDSDK_CORE_ACCOUNT") || isSet("CLOUDSDK_ACTIVE_CONFIG_NAME")
}

func (s *settings) readConfiguration() error {
	name := s.env("CLOUDSDK_ACTIVE_CONFIG_NAME")
	if active := filepath.Join(s.gcloudDirectory(), "active_config"); name == "" && s.caller.Exists(active) {
		text, err := s.caller.ReadFile(active)
		if err != nil {
			return fault.Wrap(fault.Usage, err, "cannot tell gcloud's active configuration", "run `gcloud config configurations activate NAME`")
		}
		name = strings.TrimSpace(string(text))
	}
	name = cmp.Or(name, "default")
	path := filepath.Join(s.gcloudDirectory(), "configurations", "config_"+name)
	if name != "default" && name != "NONE" && !s.caller.Exists(path) {
		return fault.New(fault.Usage, fmt.Sprintf("gcloud has no configuration %q", name), "check CLOUDSDK_ACTIVE_CONFIG_NAME, or run `gcloud config configurations activate NAME`")
	}
	var err error
	s.configuration, err = inifile.Read(s.caller, path)
	return err
}

// gcloudCredential follows gcloud, or goes straight to the account if one is named.
func (s *settings) gcloudCredential(account string) (credential, error) {
	if err := s.readConfiguration(); err != nil {
		return nil, err
	}
	if account != "" {
		return s.gcloudAccount(account)
	}
	if token := s.env("CLOUDSDK_AUTH_ACCESS_TOKEN"); token != "" {
		return newGivenToken(token, "CLOUDSDK_AUTH_ACCESS_TOKEN")
	}
	if path := s.property("auth", "access_token_file"); path != "" {
		return s.tokenFile(path, "gcloud's auth/access_token_file")
	}
	if path := s.property("auth", "credential_file_override"); path != "" {
		return s.readFile(path, "gcloud's auth/credential_file_override", renewHint)
	}
	if account = s.property("core", "account"); account != "" {
		return s.gcloudAccount(account)
	}
	if !s.gcloudAsksMetadata() {
		return nil, fault.New(fault.LoginRequired, "gcloud has no active account", gcloudLogin)
	}
	return s.machine("default", gcloudLogin), nil
}

func (s *settings) gcloudAsksMetadata() bool {
	return !slices.Contains([]string{"false", "0", "no", "n", "off"}, strings.ToLower(s.property("core", "check_gce_metadata")))
}

// gcloudAccount is one that gcloud knows by name.
type gcloudAccount struct {
	settings *settings
	name     string
	// saved is the copy of the login that gcloud keeps for other tools. It has
	// none for a machine's account or a P12 key.
	saved     credential
	installed bool
}

func (s *settings) gcloudAccount(name string) (credential, error) {
	if strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == '"' }) {
		return nil, fault.New(fault.Usage, "gcloud's account holds a space or a quote", "run `gcloud config set account ADDRESS`; a comment after a value counts as part of it")
	}
	account := gcloudAccount{settings: s, name: name}
	path := filepath.Join(s.gcloudDirectory(), "legacy_credentials", strings.ReplaceAll(name, ":", ""), "adc.json")
	if s.caller.Exists(path) {
		var err error
		account.saved, err = s.readFile(path, account.String(), gcloudLogin)
		return account, err
	}
	if _, account.installed = s.caller.LookPath("gcloud"); !account.installed && !account.mayBeMachine() {
		return nil, account.loggedOut()
	}
	return account, nil
}

func (a gcloudAccount) String() string { return "gcloud's account " + a.name }

func (a gcloudAccount) email() string { return a.name }

func (a gcloudAccount) sealable() bool { return a.saved != nil && a.saved.sealable() }

func (a gcloudAccount) mayBeMachine() bool {
	return strings.HasSuffix(a.name, ".gserviceaccount.com") && a.settings.gcloudAsksMetadata()
}

func (a gcloudAccount) loggedOut() error {
	return fault.New(fault.LoginRequired, "gcloud has no login for "+a.name, gcloudLogin)
}

func (a gcloudAccount) identify(login *sources.Inputs) {
	login.Add("gcloud", a.name)
	if a.saved != nil {
		a.saved.identify(login)
		return
	}
	if a.mayBeMachine() {
		a.settings.machine(a.name, gcloudLogin).identify(login)
	}
	if a.installed {
		login.AddHelper(a.settings.caller)
	}
}

func (a gcloudAccount) token(ctx context.Context) (Token, error) {
	token, err := Token{}, a.loggedOut()
	switch {
	case a.saved != nil:
		token, err = a.saved.token(ctx)
	case a.mayBeMachine():
		token, err = a.settings.machine(a.name, gcloudLogin).token(ctx)
	}
	// Only gcloud can use a P12 key, or its proof of a recent reauthentication.
	if errors.Is(err, errReauthenticate) || a.saved == nil && fault.Is(err, fault.LoginRequired) {
		if _, installed := a.settings.caller.LookPath("gcloud"); installed {
			token, err = a.askGcloud(ctx)
		}
	}
	token.Subject = a.name
	return token, err
}

func (a gcloudAccount) askGcloud(ctx context.Context) (Token, error) {
	extra := []string{"CLOUDSDK_CORE_DISABLE_PROMPTS=1"}
	for _, variable := range overrides {
		extra = append(extra, variable+"=") // the account's own token is wanted
	}
	output, err := a.settings.caller.RunHelper(ctx, []string{"gcloud", "config", "config-helper", "--format=json", "--account=" + a.name}, extra, gcloudLogin)
	if err != nil {
		return Token{}, err
	}
	var reply struct {
		Credential struct {
			Token   string    `json:"access_token"`
			Expires time.Time `json:"token_expiry"`
		} `json:"credential"`
	}
	if json.Unmarshal(output, &reply) != nil || reply.Credential.Token == "" {
		return Token{}, fault.New(fault.LoginRequired, "gcloud printed no token for "+a.name, gcloudLogin)
	}
	return Token{Value: reply.Credential.Token, Expires: reply.Credential.Expires}, nil
}
