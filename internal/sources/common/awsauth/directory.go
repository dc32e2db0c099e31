package awsauth

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sso"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Profiles returns the names of those that may give an identity, sorted. One with
// settings alone would fall back on the machine's.
func Profiles(c *caller.Caller) ([]string, error) {
	cfg, err := readFiles(c, Options{})
	if err != nil {
		return nil, err
	}
	names := append(cfg.profileNames(), "default")
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		cfg.selected = cfg.profile(name)
		first, _, err := cfg.fromProfile(false)
		return first == nil && err == nil
	}), nil
}

// ProfileInUse returns the profile that was named, unless exported keys win over it.
func (cfg *Config) ProfileInUse() string {
	if cfg.namedBy == "" || cfg.options.Profile == "" && cfg.env("AWS_ACCESS_KEY_ID") != "" {
		return ""
	}
	return cfg.selected.name
}

// SSOAccount is one in which a person has a role.
type SSOAccount struct{ ID, Name string }

// SSOAccounts lists those of the session that the options name.
func (cfg *Config) SSOAccounts(ctx context.Context) (accounts []SSOAccount, err error) {
	client, token, err := cfg.sessionAPI(ctx)
	if err != nil {
		return nil, err
	}
	pages := sso.NewListAccountsPaginator(client, &sso.ListAccountsInput{AccessToken: &token, MaxResults: aws.Int32(maxPortalPage)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, forPerson(Failure("AWS SSO", "list your accounts", err, portalHint))
		}
		for _, account := range page.AccountList {
			accounts = append(accounts, SSOAccount{aws.ToString(account.AccountId), aws.ToString(account.AccountName)})
		}
	}
	return accounts, nil
}

// SSORoles lists the person's roles in the account that the options name.
func (cfg *Config) SSORoles(ctx context.Context) (roles []string, err error) {
	client, token, err := cfg.sessionAPI(ctx)
	if err != nil {
		return nil, err
	}
	pages := sso.NewListAccountRolesPaginator(client, &sso.ListAccountRolesInput{AccessToken: &token, AccountId: &cfg.options.SSOAccount, MaxResults: aws.Int32(maxPortalPage)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, forPerson(Failure("AWS SSO", "list your roles", err, portalHint))
		}
		for _, role := range page.RoleList {
			roles = append(roles, aws.ToString(role.RoleName))
		}
	}
	return roles, nil
}

const maxPortalPage = 100

func (cfg *Config) sessionAPI(ctx context.Context) (*sso.Client, string, error) {
	session, err := cfg.ssoSession()
	if err != nil {
		return nil, "", err
	}
	return session.portalAPI(ctx)
}
