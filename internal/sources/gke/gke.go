// Package gke issues tokens for Google Kubernetes Engine, in place of
// gke-gcloud-auth-plugin.
package gke

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/googleauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Definition describes the gke source.
func Definition() sources.Definition {
	return sources.Definition{
		Name:    "gke",
		Summary: "A token for Google Kubernetes Engine, as from gke-gcloud-auth-plugin",
		Examples: []string{
			"kube-cred gke",
			"kube-cred gke --credentials terraform --impersonate_service_account deployer@acme.iam.gserviceaccount.com",
			"kube-cred kubeconfig gke --project acme --location europe-west1 --cluster prod",
		},
		New:     func() sources.Source { return new(source) },
		Convert: convert,
		Search:  func() sources.Search { return new(search) },
	}
}

type source struct {
	google                               googleauth.Options
	useADC, useEdgeCloud                 bool
	project, location, cluster, endpoint string
}

func (s *source) Flags(fs *pflag.FlagSet) {
	sources.ChoiceVar(fs, &s.google.Order, "credentials", "", "the `order` in which to look for credentials, named after its tool: gcloud, terraform or adc (default gcloud where it has been set up, else terraform)",
		googleauth.OrderGcloud, googleauth.OrderTerraform, googleauth.OrderADC)
	fs.BoolVar(&s.useADC, "use_application_default_credentials", false, "the same as --credentials adc")
	fs.StringVar(&s.google.Account, "account", "", "an `account` that gcloud has logged in to, in place of its active one")
	fs.StringVar(&s.google.Impersonate, "impersonate_service_account", "", "the service `account` to act as; in a list with commas, delegates come first")
	fs.StringVar(&s.project, "project", "", "the cluster's `project`, for finding its endpoint")
	fs.StringVar(&s.location, "location", "", "the cluster's `location`, a region or zone, for finding its endpoint")
	fs.StringVar(&s.cluster, "cluster", "", "the cluster's `name`, for finding its endpoint")
	sources.ChoiceVar(fs, &s.endpoint, "endpoint", "", "`kind` of endpoint: public, private or dns (default the one that gcloud would)", endpointPublic, endpointPrivate, endpointDNS)
	fs.BoolVar(&s.useEdgeCloud, "use_edge_cloud", false, "not supported")
	fs.Lookup("use_edge_cloud").Hidden = true
	sources.Mark(fs, sources.AnnotationLabel, "cluster")
	defineLogFlags(fs)
}

// defineLogFlags accepts the official plugin's klog flags.
func defineLogFlags(fs *pflag.FlagSet) {
	const usage = "ignored; accepted from command lines written for gke-gcloud-auth-plugin"
	fs.StringP("v", "v", "", usage)
	fs.Lookup("v").Hidden = true
	for _, name := range []string{"vmodule", "stderrthreshold", "log_dir", "log_file", "log_file_max_size", "log_backtrace_at"} {
		fs.String(name, "", usage)
		fs.Lookup(name).Hidden = true
	}
	for _, name := range []string{"logtostderr", "alsologtostderr", "add_dir_header", "one_output", "skip_headers", "skip_log_headers"} {
		fs.Bool(name, false, usage)
		fs.Lookup(name).Hidden = true
	}
}

func (s *source) Validate() error {
	switch order := s.google.Order; {
	case s.useEdgeCloud:
		return fault.New(fault.Usage, "Edge clusters have a token API of their own, which is not supported", "cache the official plugin instead: kube-cred exec -- gke-gcloud-auth-plugin --use_edge_cloud ...")
	case s.useADC && order != "" && order != googleauth.OrderADC:
		return fault.New(fault.Usage, "--use_application_default_credentials contradicts --credentials "+order, "drop one of them")
	case s.google.Account != "" && order != "" && order != googleauth.OrderGcloud:
		return fault.New(fault.Usage, "--account names one of gcloud's accounts, which --credentials "+order+" does not use", "drop one of them")
	case s.cluster != "" && (s.project == "" || s.location == ""):
		return fault.New(fault.Usage, "--cluster needs --project and --location", "add them; `gcloud container clusters list` shows the location")
	case s.cluster == "" && s.endpoint != "":
		return fault.New(fault.Usage, "--endpoint needs a cluster", "add --project, --location and --cluster")
	}
	_, err := googleauth.ParseAccounts(s.google.Impersonate)
	return err
}

func (s *source) options() googleauth.Options {
	options := s.google
	if s.useADC {
		options.Order = googleauth.OrderADC
	}
	return options
}

func (s *source) chain(c *caller.Caller) (*googleauth.Chain, error) {
	return googleauth.Choose(c, s.options())
}

func (s *source) SavedLogin(c *caller.Caller) *sources.SavedLogin {
	return googleauth.SavedLogin(c, s.options())
}

// Identify keeps the cluster out of the token's inputs, since one token opens
// every cluster.
func (s *source) Identify(c *caller.Caller) (sources.Identity, error) {
	chain, err := s.chain(c)
	if err != nil {
		return sources.Identity{}, err
	}
	identity := sources.Identity{
		Logins: []sources.Inputs{{Offline: chain.Offline}},
		Issue:  sources.Inputs{Offline: true}, Supplied: chain.Supplied(),
		Origin: chain.Origin, Warnings: chain.Warnings, MemoryOnly: chain.MemoryOnly, Presumed: chain.OnMetadataServer(), OwnProcess: chain.OwnProcess,
	}
	identity.Logins[0].Add("google")
	chain.Identify(&identity.Logins[0])
	identity.Issue.Add("gke")
	if s.cluster != "" {
		identity.Discover, identity.Location = new(sources.Inputs), s.project+" "+s.location
		identity.Discover.Add("gke", s.clusterURL(chain), s.endpoint)
	}
	if s.useADC && s.google.Account != "" {
		identity.Warnings = append(identity.Warnings, "--account has no effect beside --use_application_default_credentials: drop one of them")
	}
	return identity, nil
}

func (s *source) Login(ctx context.Context, c *caller.Caller, req sources.LoginRequest) (sources.Login, error) {
	chain, err := s.chain(c)
	if err != nil {
		return sources.Login{}, err
	}
	token, err := chain.Token(ctx)
	if req.Previous != nil && chain.OnMetadataServer() && fault.Is(err, fault.LoginRequired) {
		// It answered before, so this is an outage and not a machine without an account.
		err = fault.New(fault.Unavailable, "the metadata server gave no token", "check the service account of the machine or pod")
	}
	if err != nil {
		return sources.Login{}, err
	}
	return sources.Encode(sources.Login{Expires: token.Expires, Subject: token.Subject}, token.Value)
}

// Issue passes the access token on.
func (s *source) Issue(_ context.Context, _ *caller.Caller, login sources.Login) (kube.Credential, error) {
	token, err := sources.Decode[string](login)
	return kube.Credential{Token: token, Expires: login.Expires}, err
}
