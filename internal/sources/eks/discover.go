package eks

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/awsauth"
)

const maxReply = 1 << 20

type cluster struct {
	Status               string
	Endpoint             string
	CertificateAuthority struct{ Data string }
}

func (s *source) Discover(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Endpoint, error) {
	keys, err := awsauth.KeysOf(login)
	if err != nil {
		return kube.Endpoint{}, err
	}
	config, err := awsauth.Load(c, s.aws)
	if err != nil {
		return kube.Endpoint{}, err
	}
	found, err := s.describe(ctx, config, keys)
	if err != nil {
		return kube.Endpoint{}, err
	}
	if found.Status != "ACTIVE" && found.Status != "UPDATING" || found.Endpoint == "" {
		return kube.Endpoint{}, fault.New(fault.NotFound, fmt.Sprintf("the EKS cluster %q has no usable endpoint: it is %s", s.clusterName, found.Status), "wait until it is ACTIVE")
	}
	ca, ok := kube.CA(found.CertificateAuthority.Data)
	if !ok {
		return kube.Endpoint{}, fault.New(fault.Unavailable, fmt.Sprintf("EKS gave no CA for the cluster %q", s.clusterName), "pass --server and --certificate-authority")
	}
	return kube.Endpoint{Server: found.Endpoint, CA: ca}, nil
}

func (s *source) describe(ctx context.Context, config *awsauth.Config, keys awsauth.Keys) (cluster, error) {
	api, err := config.EKS(ctx)
	if err != nil {
		return cluster{}, err
	}
	client, err := config.HTTPClient()
	if err != nil {
		return cluster{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, api.URL+"/clusters/"+url.PathEscape(s.clusterName), nil)
	if err != nil {
		return cluster{}, fault.New(fault.Usage, "the EKS endpoint is not a URL", "check the AWS_ENDPOINT_URL variables")
	}
	if err := v4.NewSigner().SignHTTP(ctx, keys.Credentials(), req, emptyPayload, "eks", api.Region, time.Now()); err != nil {
		return cluster{}, fault.Wrap(fault.Other, err, "cannot sign the request to EKS", "")
	}
	resp, err := client.Do(req)
	if err != nil {
		return cluster{}, remote.Unreachable("EKS", err, awsauth.CAHint)
	}
	defer resp.Body.Close()
	var reply struct {
		Cluster cluster
		Message string
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply)
	code, _, _ := strings.Cut(resp.Header.Get("X-Amzn-Errortype"), ":")
	switch {
	case resp.StatusCode == http.StatusNotFound:
		return cluster{}, fault.New(fault.NotFound, fmt.Sprintf("%s has no EKS cluster %q in the account of %s", api.Region, s.clusterName, keys.Subject),
			"check the name; a wrong region or account gives the same answer, so check --region, --profile and --role-arn too")
	case resp.StatusCode != http.StatusOK:
		refusal := awsauth.Refusal{Status: resp.StatusCode, Code: code, Message: reply.Message}
		return cluster{}, refusal.Fault("EKS", fmt.Sprintf("describe the cluster %q", s.clusterName), "allow eks:DescribeCluster, or pass --server and --certificate-authority")
	case err != nil || reply.Cluster.Status == "":
		return cluster{}, fault.New(fault.Unavailable, "EKS sent an answer that describes no cluster", "check its address and any proxy before it")
	}
	return reply.Cluster, nil
}
