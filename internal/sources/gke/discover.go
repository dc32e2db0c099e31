package gke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/googleauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

const (
	endpointPublic  = "public"
	endpointPrivate = "private"
	endpointDNS     = "dns"
)

// cluster is the part of a clusters.get reply that locates it.
type cluster struct {
	Status                      string
	CreateTime                  time.Time
	Endpoint                    string
	MasterAuth                  struct{ ClusterCACertificate string }
	PrivateClusterConfig        struct{ PublicEndpoint, PrivateEndpoint string }
	ControlPlaneEndpointsConfig struct {
		IPEndpointsConfig *struct {
			Enabled                         bool
			PublicEndpoint, PrivateEndpoint string
		}
		DNSEndpointConfig struct {
			Endpoint             string
			AllowExternalTraffic bool
		}
	}
}

func (s *source) clusterURL(chain *googleauth.Chain) string {
	return fmt.Sprintf("%s/v1/projects/%s/locations/%s/clusters/%s", chain.APIURL("container"), url.PathEscape(s.project), url.PathEscape(s.location), url.PathEscape(s.cluster))
}

func (s *source) Discover(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Endpoint, error) {
	token, err := sources.Decode[string](login)
	if err != nil {
		return kube.Endpoint{}, err
	}
	chain, err := s.chain(c)
	if err != nil {
		return kube.Endpoint{}, err
	}
	found, err := googleauth.Call[cluster](ctx, chain, googleauth.Token{Value: token}, googleauth.Request{
		URL: s.clusterURL(chain), Action: fmt.Sprintf("get the GKE cluster %q as %s", s.cluster, login.Subject),
		Hint: "check --project and grant container.clusters.get, or pass --server and --certificate-authority",
	})
	switch {
	case errors.Is(err, googleauth.ErrAPIDisabled): // the apply that makes the cluster may enable it first
		return kube.Endpoint{}, fault.New(fault.NotFound, fmt.Sprintf("project %s has no GKE cluster %q, as its Kubernetes Engine API is not enabled", s.project, s.cluster),
			"check --project, or enable container.googleapis.com")
	case fault.Is(err, fault.NotFound):
		return kube.Endpoint{}, fault.New(fault.NotFound, fmt.Sprintf("project %s has no GKE cluster %q in %s", s.project, s.cluster, s.location),
			"check --project, --cluster and --location, which is a zone for a zonal cluster and a region for a regional one")
	case err != nil:
		return kube.Endpoint{}, err
	case found.Status == "":
		return kube.Endpoint{}, fault.New(fault.Unavailable, "GKE sent an answer that describes no cluster", "check its address and any proxy before it")
	case !slices.Contains([]string{"RUNNING", "RECONCILING", "DEGRADED"}, found.Status):
		return kube.Endpoint{}, fault.New(fault.NotFound, fmt.Sprintf("the GKE cluster %q has no usable endpoint: it is %s", s.cluster, found.Status), "wait until it is RUNNING")
	}
	endpoint, err := s.endpointOf(found)
	endpoint.Created = kube.ReadyAfter(found.CreateTime)
	return endpoint, err
}

func (s *source) endpointOf(found cluster) (kube.Endpoint, error) {
	kind, older, ip := s.endpoint, found.PrivateClusterConfig, found.ControlPlaneEndpointsConfig.IPEndpointsConfig
	hosts := map[string]string{
		"":              found.Endpoint,
		endpointPublic:  older.PublicEndpoint,
		endpointPrivate: older.PrivateEndpoint,
		endpointDNS:     found.ControlPlaneEndpointsConfig.DNSEndpointConfig.Endpoint,
	}
	switch {
	case ip == nil && older.PrivateEndpoint == "":
		hosts[endpointPublic] = found.Endpoint
	case ip != nil && ip.Enabled:
		hosts[endpointPublic], hosts[endpointPrivate] = cmp.Or(ip.PublicEndpoint, older.PublicEndpoint), cmp.Or(ip.PrivateEndpoint, older.PrivateEndpoint)
	case ip != nil:
		kind, hosts[endpointPublic], hosts[endpointPrivate] = cmp.Or(kind, endpointDNS), "", ""
	}
	host := hosts[kind]
	switch address, _ := netip.ParseAddr(host); {
	case host == "" && s.endpoint == "":
		return kube.Endpoint{}, fault.New(fault.NotFound, fmt.Sprintf("the GKE cluster %q has no address yet", s.cluster), "try again")
	case host == "":
		return kube.Endpoint{}, fault.New(fault.Usage, fmt.Sprintf("the GKE cluster %q has no %s endpoint", s.cluster, kind), "enable it on the cluster, or choose another --endpoint")
	case kind == endpointDNS && !found.ControlPlaneEndpointsConfig.DNSEndpointConfig.AllowExternalTraffic:
		return kube.Endpoint{}, fault.New(fault.Usage, fmt.Sprintf("the DNS endpoint of the GKE cluster %q is closed to users", s.cluster), "run `gcloud container clusters update --enable-dns-access`, or choose another --endpoint")
	case kind == endpointDNS: // it has a public certificate, which the cluster's CA would reject
		return kube.Endpoint{Server: "https://" + host}, nil
	case address.Is6():
		host = "[" + host + "]"
	}
	ca, ok := pemtext.CA(found.MasterAuth.ClusterCACertificate)
	if !ok {
		return kube.Endpoint{}, fault.New(fault.Unavailable, fmt.Sprintf("GKE gave no CA for the cluster %q", s.cluster), "pass --server and --certificate-authority")
	}
	return kube.Endpoint{Server: "https://" + host, CA: ca}, nil
}
