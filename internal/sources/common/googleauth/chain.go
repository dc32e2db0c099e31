// Package googleauth decides whose Google access token a caller has, and obtains
// it. It reads settings only through the [caller.Caller], so choosing is safe
// inside the daemon.
//
//	chain, err := googleauth.Choose(c, googleauth.Options{})
//	chain.Identify(&step)          // while identifying
//	token, err := chain.Token(ctx) // while logging in
package googleauth

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// The orders in which other tools look for credentials.
const (
	OrderGcloud    = "gcloud"
	OrderTerraform = "terraform"
	OrderADC       = "adc"
)

// scopes has userinfo.email because without it GKE knows a service account only
// by its number, and RBAC bindings to its address do not match.
var scopes = []string{"https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"}

// Options are all optional.
type Options struct {
	// Order is by default gcloud's where that has been set up, else Terraform's.
	Order string
	// Account is one that gcloud has logged in to.
	Account string
	// Impersonate lists service accounts, with commas: any delegates, then the
	// target. It replaces the order's own setting.
	Impersonate string
}

// Token is an OAuth access token.
type Token struct {
	Value string
	// Expires is zero if no end is known.
	Expires time.Time
	// Subject says whose it is, and is not secret.
	Subject string
}

// Format keeps the secret out of every fmt verb.
func (t Token) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "token of %q", t.Subject) }

// Chain is one way to a token: a credential, and the service accounts that are
// then impersonated. Its fields are for the [sources.Identity] ones of the same
// names.
type Chain struct {
	Origin     string
	Warnings   []string
	MemoryOnly bool
	OwnProcess bool
	// Offline says that the token is at hand, as for [sources.Inputs.Offline].
	Offline bool

	settings    *settings
	options     Options
	base        credential
	impersonate []string
}

// credential is where a chain's first token comes from.
type credential interface {
	fmt.Stringer
	identify(login *sources.Inputs)
	token(ctx context.Context) (Token, error)
	// email is empty if the credential does not say whose it is.
	email() string
	// sealable reports whether identify adds a secret that suffices for a token.
	sealable() bool
}

// Choose picks the credential. One that is named but unusable is an error,
// never a reason to try another identity.
func Choose(c *caller.Caller, options Options) (*Chain, error) {
	s := &settings{caller: c}
	chain := &Chain{settings: s, options: options}
	var impersonate string
	var err error
	switch {
	case s.followsGcloud(options):
		chain.base, err = s.gcloudCredential(options.Account)
		impersonate = s.property("auth", "impersonate_service_account")
		if options.Order == "" && options.Account == "" {
			chain.Warnings = s.passedOver()
		}
	case options.Order == OrderADC:
		chain.base, err = s.defaultCredential()
		chain.Warnings = s.misplacedDefault()
	default:
		chain.base, err = s.terraformCredential()
		impersonate = s.env("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT")
		chain.Warnings = s.misplacedDefault()
	}
	if err != nil {
		return nil, chain.forPerson(err)
	}
	if options.Impersonate != "" {
		impersonate = options.Impersonate
	}
	if chain.impersonate, err = ParseAccounts(impersonate); err != nil {
		return nil, err
	}
	chain.OwnProcess = isExternal(chain.base)
	_, atHand := chain.base.(givenToken)
	chain.Origin, chain.MemoryOnly, chain.Offline = chain.base.String(), !chain.base.sealable(), atHand && len(chain.impersonate) == 0
	if chain.Offline {
		chain.Warnings = append(chain.Warnings, "the token in "+chain.Origin+" has no known end and cannot be renewed: for a run that may outlast it, use a login or a credentials file")
	}
	return chain, nil
}

func (s *settings) followsGcloud(options Options) bool {
	return options.Order == OrderGcloud || options.Order == "" && (options.Account != "" || s.gcloudIsSetUp())
}

// ParseAccounts splits [Options.Impersonate].
func ParseAccounts(list string) ([]string, error) {
	if list == "" {
		return nil, nil
	}
	accounts := strings.Split(list, ",")
	for i := range accounts {
		if accounts[i] = strings.TrimSpace(accounts[i]); !isAccount(accounts[i]) {
			return nil, fault.New(fault.Usage, "a service account to impersonate is not an e-mail address", "list the addresses with commas: any delegates first, and the target last")
		}
	}
	return accounts, nil
}

func isAccount(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789@.-_+") == ""
}

// Identify adds what decides the token to a login's inputs.
func (ch *Chain) Identify(login *sources.Inputs) {
	ch.base.identify(login)
	if len(ch.impersonate) > 0 {
		login.Add(ch.iamURL())
		login.Add(ch.impersonate...)
	}
}

// Token obtains the token.
func (ch *Chain) Token(ctx context.Context) (Token, error) {
	token, err := ch.base.token(ctx)
	if err != nil || len(ch.impersonate) == 0 {
		return token, ch.forPerson(err)
	}
	return ch.impersonateWith(ctx, token)
}

// Email returns the address of the account that the token will be for, or "" if
// only [Token.Subject] can tell, or nothing can.
func (ch *Chain) Email() string {
	if len(ch.impersonate) > 0 {
		return ch.impersonate[len(ch.impersonate)-1]
	}
	return ch.base.email()
}

// OnMetadataServer reports whether the token is that of the machine's own account.
func (ch *Chain) OnMetadataServer() bool {
	_, ok := ch.base.(machine)
	return ok && len(ch.impersonate) == 0
}
