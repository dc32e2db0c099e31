package aks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

// managedCluster is the part of Resource Manager's record that we read.
type managedCluster struct {
	ID, Name, Location string
	SystemData         struct{ CreatedAt time.Time }
	Properties         struct {
		ProvisioningState string
		// AADProfile is nil for a cluster that has only local accounts.
		AADProfile *struct{}
	}
}

func (m managedCluster) isUsable() bool {
	return !slices.Contains([]string{"Creating", "Deleting"}, m.Properties.ProvisioningState)
}

func (s *source) Discover(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Endpoint, error) {
	held, err := sources.Decode[tokens](login)
	if err != nil {
		return kube.Endpoint{}, err
	}
	listed, err := s.listCredential(ctx, c, held)
	return listed.Endpoint, err
}

// mayTakeToken is also true of a cluster that is yet to be made.
func (s *source) mayTakeToken(ctx context.Context, c *caller.Caller, who *principal, held tokens) bool {
	if s.admin {
		return false
	}
	found, err := callManager[managedCluster](ctx, c, held, http.MethodGet, s.clusterURL(who)+"?"+apiVersion, "show the cluster")
	return errors.Is(err, errAbsent) || found.Properties.AADProfile != nil
}

// listCredential returns the cluster's endpoint, with a certificate if it gives one.
func (s *source) listCredential(ctx context.Context, c *caller.Caller, held tokens) (kube.Credential, error) {
	who, err := s.choose(c)
	if err != nil {
		return kube.Credential{}, err
	}
	action, operation := fmt.Sprintf("show the AKS cluster %q", s.cluster), "/listClusterUserCredential?"
	if s.admin {
		operation = "/listClusterAdminCredential?"
	}
	var listed struct{ Kubeconfigs []struct{ Value []byte } }
	found, err := callManager[managedCluster](ctx, c, held, http.MethodGet, s.clusterURL(who)+"?"+apiVersion, action)
	if err == nil && !found.isUsable() {
		return kube.Credential{}, fault.New(fault.NotFound, fmt.Sprintf("the AKS cluster %q has no usable endpoint: it is %s", s.cluster, found.Properties.ProvisioningState), "wait until it has been created")
	} else if err == nil {
		listed, err = callManager[struct{ Kubeconfigs []struct{ Value []byte } }](ctx, c, held, http.MethodPost, s.clusterURL(who)+operation+apiVersion, action)
	}
	if errors.Is(err, errAbsent) {
		return kube.Credential{}, fault.New(fault.NotFound, fmt.Sprintf("subscription %s has no AKS cluster %q in the group %q", who.subscription, s.cluster, s.resourceGroup), "check --subscription, --resource-group and --cluster-name")
	} else if err != nil {
		return kube.Credential{}, err
	}
	for _, kubeconfig := range listed.Kubeconfigs {
		if credential, ok := credentialIn(kubeconfig.Value); ok {
			credential.Endpoint.Account, credential.Endpoint.Created = who.subscription, kube.ReadyAfter(found.SystemData.CreatedAt)
			return credential, nil
		}
	}
	return kube.Credential{}, fault.New(fault.Unavailable, fmt.Sprintf("AKS gave no kubeconfig for the cluster %q", s.cluster), "try again, or pass --server-id, --server and --certificate-authority")
}

// credentialIn passes over the exec block of a cluster with Entra ID.
func credentialIn(kubeconfig []byte) (credential kube.Credential, ok bool) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil || config.Contexts[config.CurrentContext] == nil {
		return credential, false
	}
	current := config.Contexts[config.CurrentContext]
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	if cluster == nil || user == nil {
		return credential, false
	}
	credential = kube.Credential{Certificate: string(user.ClientCertificateData), Key: string(user.ClientKeyData), Endpoint: kube.Endpoint{Server: cluster.Server}}
	credential.Endpoint.CA, ok = pemtext.CA(string(cluster.CertificateAuthorityData))
	return credential, ok
}
