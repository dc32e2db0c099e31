package gke

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/googleauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// The kinds of query. A project that was not asked for by name need not have GKE enabled.
const (
	queryProjects     = "projects"
	queryProject      = "project"
	queryNamedProject = "named project"
)

type search struct{ projects []string }

func (s *search) Flags(fs *pflag.FlagSet) {
	fs.StringSliceVar(&s.projects, "project", nil, "search this `project`; may be repeated (default every one that you can see)")
}

func (s *search) Scopes(*caller.Caller) (scopes []sources.Scope, err error) {
	if slices.Contains(s.projects, "") {
		return nil, fault.New(fault.Usage, "a --project is empty", "follow it with a project's ID")
	} else if len(s.projects) == 0 {
		return []sources.Scope{scopeOf(queryProjects, "")}, nil
	}
	for _, project := range s.projects {
		scopes = append(scopes, scopeOf(queryNamedProject, project))
	}
	return scopes, nil
}

func scopeOf(kind, project string) sources.Scope {
	return sources.Scope{
		Identity: "your Google account", Place: project, Query: sources.Query{Kind: kind, Name: project},
		Placeholders: []string{"--project", sources.Placeholder, "--location", sources.Placeholder, "--cluster", sources.Placeholder},
	}
}

func (s *source) List(ctx context.Context, c *caller.Caller, login sources.Login, query sources.Query) (sources.Listing, error) {
	token, err := sources.Decode[string](login)
	if err != nil {
		return sources.Listing{}, err
	}
	chain, err := s.chain(c)
	if err != nil {
		return sources.Listing{}, err
	} else if query.Kind == queryProjects {
		return listProjects(ctx, chain, googleauth.Token{Value: token, Subject: login.Subject})
	}
	listing, err := listClusters(ctx, chain, googleauth.Token{Value: token, Subject: login.Subject}, query.Name)
	switch {
	case !errors.Is(err, googleauth.ErrAPIDisabled):
		return listing, err
	case query.Kind == queryProject:
		return sources.Listing{}, nil
	}
	disabled := fault.From(err)
	disabled.Hint = "run `" + shell.Join("gcloud", "services", "enable", "container.googleapis.com", "--project", query.Name) + "`"
	return sources.Listing{}, disabled
}

func listProjects(ctx context.Context, chain *googleauth.Chain, token googleauth.Token) (listing sources.Listing, err error) {
	type projects struct {
		Projects      []struct{ ProjectID string }
		NextPageToken string
	}
	query := url.Values{"filter": {"lifecycleState:ACTIVE"}, "pageSize": {"500"}, "fields": {"projects(projectId),nextPageToken"}}
	for {
		page, err := googleauth.Call[projects](ctx, chain, token, googleauth.Request{
			URL: chain.APIURL("cloudresourcemanager") + "/v1/projects?" + query.Encode(), Action: "list the projects of " + token.Subject, Hint: "name them with --project",
		})
		if err != nil {
			return sources.Listing{}, err
		}
		for _, project := range page.Projects {
			listing.Scopes = append(listing.Scopes, scopeOf(queryProject, project.ProjectID))
		}
		if page.NextPageToken == "" || page.NextPageToken == query.Get("pageToken") {
			return listing, nil
		}
		query.Set("pageToken", page.NextPageToken)
	}
}

// listClusters takes one request, as this list has no pages.
func listClusters(ctx context.Context, chain *googleauth.Chain, token googleauth.Token, project string) (listing sources.Listing, err error) {
	type clusters struct {
		Clusters     []struct{ Name, Location string }
		MissingZones []string
	}
	reply, err := googleauth.Call[clusters](ctx, chain, token, googleauth.Request{
		URL:    fmt.Sprintf("%s/v1/projects/%s/locations/-/clusters?fields=%s", chain.APIURL("container"), url.PathEscape(project), url.QueryEscape("clusters(name,location),missingZones")),
		Action: "list the GKE clusters as " + token.Subject, Hint: "check the project, and grant container.clusters.list",
	})
	for _, found := range reply.Clusters {
		listing.Clusters = append(listing.Clusters, sources.ListedCluster{
			Name: found.Name, Account: project, Location: found.Location, Qualifiers: []string{project, found.Location},
			Settings: []string{"--project", project, "--location", found.Location, "--cluster", found.Name},
		})
	}
	if len(reply.MissingZones) > 0 {
		listing.Gap = fault.New(fault.Unavailable, "GKE could not reach "+strings.Join(reply.MissingZones, ", "), "try again")
	}
	return listing, err
}
