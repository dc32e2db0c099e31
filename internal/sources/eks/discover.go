package eks

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

func (s *source) Discover(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Endpoint, error) {
	keys, err := awsauth.KeysOf(login)
	if err != nil {
		return kube.Endpoint{}, err
	}
	config, err := s.config(c)
	if err != nil {
		return kube.Endpoint{}, err
	}
	region := config.ServiceRegion(ctx)
	if region == "" {
		return kube.Endpoint{}, fault.New(fault.Usage, "finding an EKS cluster needs its region", "pass --region, or give the endpoint with --server")
	}
	client, err := newClient(ctx, config, keys, region)
	if err != nil {
		return kube.Endpoint{}, err
	}
	reply, err := client.DescribeCluster(ctx, &awseks.DescribeClusterInput{Name: &s.clusterName})
	if _, absent := errors.AsType[*types.ResourceNotFoundException](err); absent {
		return kube.Endpoint{}, fault.New(fault.NotFound, fmt.Sprintf("%s has no EKS cluster %q in the account of %s", region, s.clusterName, keys.Subject),
			"check the name; a wrong region or account gives the same answer, so check --region, --profile and --role-arn too")
	}
	if err != nil {
		return kube.Endpoint{}, awsauth.Failure("EKS", fmt.Sprintf("describe the cluster %q", s.clusterName), err, "allow eks:DescribeCluster, or pass --server and --certificate-authority")
	}
	return endpointOf(s.clusterName, reply.Cluster)
}

func newClient(ctx context.Context, config *awsauth.Config, keys awsauth.Keys, region string) (*awseks.Client, error) {
	httpClient, err := config.HTTPClient()
	if err != nil {
		return nil, err
	}
	options := awseks.Options{Region: region, HTTPClient: httpClient, Credentials: keys.Provider(), Retryer: config.Retryer(ctx, remote.Repeatable)}
	if address := config.EndpointURL("eks"); address != "" {
		options.BaseEndpoint = &address
	}
	options.EndpointOptions.UseFIPSEndpoint, options.EndpointOptions.UseDualStackEndpoint = config.Variant("eks")
	return awseks.New(options), nil
}

func endpointOf(name string, found *types.Cluster) (kube.Endpoint, error) {
	switch {
	case found == nil || found.Status == "":
		return kube.Endpoint{}, fault.New(fault.Unavailable, "EKS sent an answer that describes no cluster", "check its address and any proxy before it")
	case found.Status != types.ClusterStatusActive && found.Status != types.ClusterStatusUpdating || aws.ToString(found.Endpoint) == "":
		return kube.Endpoint{}, fault.New(fault.NotFound, fmt.Sprintf("the EKS cluster %q has no usable endpoint: it is %s", name, found.Status), "wait until it is ACTIVE")
	}
	ca, ok := pemtext.CA(aws.ToString(cmp.Or(found.CertificateAuthority, &types.Certificate{}).Data))
	if !ok {
		return kube.Endpoint{}, fault.New(fault.Unavailable, fmt.Sprintf("EKS gave no CA for the cluster %q", name), "pass --server and --certificate-authority")
	}
	return kube.Endpoint{Server: *found.Endpoint, CA: ca, Account: awsauth.AccountOf(aws.ToString(found.Arn)), Created: kube.ReadyAfter(aws.ToTime(found.CreatedAt))}, nil
}
