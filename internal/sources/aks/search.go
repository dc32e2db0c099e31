package aks

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

type search struct{ subscriptions []string }

func (s *search) Flags(fs *pflag.FlagSet) {
	fs.StringSliceVar(&s.subscriptions, "subscription", nil, "search the subscription with this `id`; may be repeated (default $ARM_SUBSCRIPTION_ID, else the Azure CLI's)")
}

func (s *search) Scopes(*caller.Caller) (scopes []sources.Scope, err error) {
	scope := sources.Scope{
		Identity: "your Azure identity", Query: sources.Query{Kind: "subscription"},
		Placeholders: []string{"--resource-group", sources.Placeholder, "--cluster-name", sources.Placeholder},
	}
	if slices.Contains(s.subscriptions, "") {
		return nil, fault.New(fault.Usage, "a --subscription is empty", "follow it with a subscription's id")
	} else if len(s.subscriptions) == 0 {
		return []sources.Scope{scope}, nil
	}
	for _, subscription := range s.subscriptions {
		scope.Place, scope.Settings = subscription, []string{"--subscription", subscription}
		scopes = append(scopes, scope)
	}
	return scopes, nil
}

func (s *source) List(ctx context.Context, c *caller.Caller, login sources.Login, _ sources.Query) (listing sources.Listing, err error) {
	type clusters struct {
		Value    []managedCluster
		NextLink string
	}
	held, err := sources.Decode[tokens](login)
	if err != nil {
		return listing, err
	}
	who, err := s.choose(c)
	if err != nil {
		return listing, err
	}
	for address := who.subscriptionURL() + clusterType + "?" + apiVersion; address != ""; {
		page, err := callManager[clusters](ctx, c, held, http.MethodGet, address, "list the AKS clusters")
		if errors.Is(err, errAbsent) {
			return sources.Listing{}, fault.New(fault.NotFound, resourceManager+" has no list of clusters for the subscription "+who.subscription, "check --subscription")
		} else if err != nil {
			return sources.Listing{}, err
		}
		for _, found := range page.Value {
			listing.Clusters = append(listing.Clusters, sources.ListedCluster{
				Name: found.Name, Account: who.subscription, Location: found.Location, Qualifiers: []string{strings.ToLower(found.group()), who.subscription},
				Settings: []string{"--resource-group", found.group(), "--cluster-name", found.Name},
			})
		}
		if page.NextLink == address || page.NextLink != "" && !sameHost(page.NextLink, address) { // which would get the token
			listing.Gap = fault.New(fault.Unavailable, resourceManager+" named a next page that is not its own", "check any proxy before it")
			break
		}
		address = page.NextLink
	}
	return listing, nil
}

// group reads an ID of the form /subscriptions/ID/resourceGroups/GROUP/….
func (m managedCluster) group() string {
	if parts := strings.Split(m.ID, "/"); len(parts) > 4 {
		return parts[4]
	}
	return ""
}

// sameHost allows for the :443 that Resource Manager adds to some links.
func sameHost(a, b string) bool {
	origin := func(address string) string {
		parsed, err := url.Parse(address)
		if err != nil {
			return address
		}
		return parsed.Scheme + "://" + strings.TrimSuffix(parsed.Host, ":443")
	}
	return strings.EqualFold(origin(a), origin(b))
}
