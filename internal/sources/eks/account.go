package eks

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
)

func isAccount(id string) bool { return len(id) == 12 && strings.Trim(id, "0123456789") == "" }

func notAnAccount() error {
	return fault.New(fault.Usage, "--account is not an AWS account ID", "give its twelve digits")
}

func (s *source) validateAccount() error {
	if s.account != "" && !isAccount(s.account) {
		return notAnAccount()
	}
	return nil
}

// identifyAccount holds the identity to --account. Where only AWS can tell, that
// takes a last login, which passes the keys on once it has asked.
func (s *source) identifyAccount(id *sources.Identity, chain *awsauth.Chain) error {
	known := cmp.Or(awsauth.AccountOf(s.role.ARN), chain.Account())
	if s.account == "" || known != "" {
		return s.wantAccount(known, id.Origin)
	}
	var check sources.Inputs
	check.Add("account", s.account)
	id.Logins = append(id.Logins, check)
	return nil
}

func (s *source) checkAccount(ctx context.Context, config *awsauth.Config, keys awsauth.Keys) (sources.Login, error) {
	account, err := config.AccountOfKeys(ctx, keys)
	if err == nil {
		err = s.wantAccount(account, keys.Subject)
	}
	if err != nil {
		return sources.Login{}, err
	}
	return keys.Login()
}

func (s *source) wantAccount(account, whose string) error {
	if s.account == "" || account == s.account {
		return nil
	}
	return fault.New(fault.Refused, fmt.Sprintf("the cluster %q is in AWS account %s, and %s leads to account %s", s.cluster(), s.account, whose, account),
		"choose a profile or role of that account; if the cluster has moved, change --account")
}
