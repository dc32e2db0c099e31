package eks

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	awseks "github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

func (s *source) List(ctx context.Context, c *caller.Caller, login sources.Login, query sources.Query) (sources.Listing, error) {
	var f filter
	if err := json.Unmarshal(query.Data, &f); err != nil {
		return sources.Listing{}, err
	}
	config, err := s.config(c)
	if err != nil {
		return sources.Listing{}, err
	}
	switch query.Kind {
	case querySession:
		return listAccounts(ctx, config, f)
	case queryAccount:
		return listRoles(ctx, config, f, query.Name)
	}
	keys, err := awsauth.KeysOf(login)
	if err != nil {
		return sources.Listing{}, err
	} else if query.Kind == queryIdentity {
		return s.listRegions(ctx, config, keys, f)
	}
	return s.listClusters(ctx, config, keys, f, query.Name)
}

func admits(wanted []string, name string) bool {
	return len(wanted) == 0 || slices.Contains(wanted, name)
}

// ruledOut is the listing of a scope in which the flags admit nothing.
func ruledOut(message, hint string) sources.Listing {
	return sources.Listing{Skipped: true, Gap: fault.New(fault.NotFound, message, hint)}
}

func listAccounts(ctx context.Context, config *awsauth.Config, f filter) (listing sources.Listing, err error) {
	accounts, err := config.SSOAccounts(ctx)
	for _, account := range accounts {
		if admits(f.Accounts, account.ID) {
			scope := f.scope(queryAccount, "account "+account.ID, "--account", account.ID)
			scope.Query.Name = cmp.Or(account.Name, account.ID)
			listing.Scopes = append(listing.Scopes, scope)
		}
	}
	if len(listing.Scopes) == 0 && len(accounts) > 0 {
		listing = ruledOut("you have no role in account "+strings.Join(f.Accounts, " or "), "leave out --account to search all of yours")
	}
	return listing, err
}

func listRoles(ctx context.Context, config *awsauth.Config, f filter, accountName string) (listing sources.Listing, err error) {
	roles, err := config.SSORoles(ctx)
	for _, role := range roles {
		if admits(f.Roles, role) {
			listing.Scopes = append(listing.Scopes, f.scope(queryIdentity, role+" in "+accountName, "--sso-role", role))
		}
	}
	if len(listing.Scopes) == 0 && len(f.Roles) > 0 {
		listing = ruledOut("you have no role named "+strings.Join(f.Roles, " or "), suggest.Hint(f.Roles[0], roles, "--sso-role ", "leave out --sso-role to search as all of yours"))
	}
	return listing, err
}

func (s *source) listRegions(ctx context.Context, config *awsauth.Config, keys awsauth.Keys, f filter) (listing sources.Listing, err error) {
	chain, err := s.chain(config)
	if err != nil {
		return listing, err
	}
	if f.Account = cmp.Or(awsauth.AccountOf(s.role.ARN), chain.Account()); f.Account == "" {
		if f.Account, err = config.AccountOfKeys(ctx, keys); err != nil {
			return listing, err
		}
	}
	if !admits(f.Accounts, f.Account) {
		return ruledOut("it is in account "+f.Account+", and not in "+strings.Join(f.Accounts, " or "), "choose another --profile, or leave out --account"), nil
	}
	regions, own := f.Regions, config.RegionSetting()
	if f.AllRegions || own == "" {
		regions = slices.Concat(regions, s.allRegions(ctx, config, chain))
	} else if len(regions) == 0 {
		regions, f.Regions = []string{own}, []string{own}
	}
	for _, region := range slices.Compact(slices.Sorted(slices.Values(regions))) {
		scope := f.scope(queryRegion, "")
		scope.Place, scope.Query.Name = region, region
		listing.Scopes = append(listing.Scopes, scope)
	}
	return listing, nil
}

func (s *source) listClusters(ctx context.Context, config *awsauth.Config, keys awsauth.Keys, f filter, region string) (listing sources.Listing, err error) {
	client, err := newClient(ctx, config, keys, region)
	if err != nil {
		return listing, err
	}
	qualifiers := []string{f.Account, region, config.ProfileInUse(), s.aws.SSORole, s.role.ARN[strings.LastIndex(s.role.ARN, "/")+1:]}
	pages := awseks.NewListClustersPaginator(client, &awseks.ListClustersInput{}, func(o *awseks.ListClustersPaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			failure := awsauth.Failure("EKS", "list the clusters", err, "allow eks:ListClusters, or leave the region out")
			if failure.Code == fault.LoginRequired && awsauth.IsOptIn(region) && !slices.Contains(f.Regions, region) {
				return sources.Listing{Skipped: true}, nil // the account has not enabled it
			}
			return sources.Listing{}, failure
		}
		for _, name := range page.Clusters {
			listing.Clusters = append(listing.Clusters, sources.ListedCluster{
				Name: name, Account: f.Account, Location: region, Qualifiers: qualifiers, Settings: []string{"--cluster-name", name, "--region", region},
			})
		}
	}
	return listing, nil
}
