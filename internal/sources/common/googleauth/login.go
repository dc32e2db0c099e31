package googleauth

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// SavedLogin returns gcloud's own login, if gcloud is installed and the
// credential that [Choose] picks is one that a person makes with it.
func SavedLogin(c *caller.Caller, options Options) *sources.SavedLogin {
	if _, installed := c.LookPath("gcloud"); !installed {
		return nil
	}
	s := &settings{caller: c}
	isSet := func(variable string) bool { return s.env(variable) != "" }
	switch {
	case s.followsGcloud(options):
		return s.accountLogin(options.Account)
	case isSet(defaultVariable), options.Order != OrderADC && (isSet(tokenVariable) || slices.ContainsFunc(keyVariables, isSet)):
		return nil
	case options.Order == "" && !c.Exists(s.defaultFile()): // after which gcloud is set up
		return s.accountLogin("")
	case s.gcloudDirectory() != s.usualDirectory(): // it would save them where they are not looked for
		return nil
	}
	return s.gcloudLogin("Google's Application Default Credentials", "application-default", "login")
}

func (s *settings) accountLogin(named string) *sources.SavedLogin {
	if s.readConfiguration() != nil {
		return nil
	}
	account := named
	if named == "" {
		if s.env("CLOUDSDK_AUTH_ACCESS_TOKEN") != "" || s.property("auth", "access_token_file") != "" || s.property("auth", "credential_file_override") != "" {
			return nil
		}
		account = s.property("core", "account")
	}
	switch {
	case account == "":
		return s.gcloudLogin("gcloud", "login")
	case strings.HasSuffix(account, ".gserviceaccount.com") || strings.HasPrefix(account, "-") || !isAccount(account):
		return nil
	}
	// With an account, gcloud refuses a login as anyone else. It is either active
	// already, or not meant to become so.
	return s.gcloudLogin("gcloud's account "+account, "login", account, "--force", "--no-activate")
}

func (s *settings) gcloudLogin(name string, args ...string) *sources.SavedLogin {
	return &sources.SavedLogin{Name: name, Key: s.gcloudDirectory() + "\x00" + name, Make: func(ctx context.Context, person sources.Person) error {
		argv := append([]string{"gcloud", "auth"}, args...)
		if !person.HasBrowser() {
			argv = append(argv, "--no-launch-browser")
		}
		return person.Run(ctx, argv...)
	}}
}

// forPerson marks the lack of a login that [SavedLogin] can make.
func (ch *Chain) forPerson(err error) error {
	if fault.Is(err, fault.LoginRequired) && SavedLogin(ch.settings.caller, ch.options) != nil {
		return fault.From(err).Of(fault.InteractiveLogin)
	}
	return err
}

// Supplied is the chain's first credential, which is never kube-cred's own: even
// a login that it began is made and kept by gcloud.
func (ch *Chain) Supplied() sources.Supplied {
	supplied := sources.Supplied{What: "the Google credential from " + ch.Origin, HowToEnd: "remove it there, or revoke it at Google"}
	switch base := ch.base.(type) {
	case gcloudAccount:
		supplied = sources.Supplied{What: "the login of " + ch.Origin, HowToEnd: "run `" + shell.Join("gcloud", "auth", "revoke", base.name) + "`"}
	case machine:
		supplied.HowToEnd = "take the service account away from this machine"
	case file:
		if filepath.Base(base.path) == defaultName {
			supplied.HowToEnd = "run `gcloud auth application-default revoke`"
		}
	}
	return supplied
}
