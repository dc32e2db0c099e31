package awsauth_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
)

func TestEKSEndpointsAreTheSDKs(t *testing.T) {
	s := newShell(t)
	s.export("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true")
	for _, region := range []string{"us-east-1", "eu-west-1", "cn-north-1", "us-gov-west-1", "us-iso-east-1", "eusc-de-east-1"} {
		for _, variant := range [][2]bool{{false, false}, {true, false}, {false, true}, {true, true}} {
			s.export("AWS_REGION="+region, fmt.Sprint("AWS_USE_FIPS_ENDPOINT=", variant[0]), fmt.Sprint("AWS_USE_DUALSTACK_ENDPOINT=", variant[1]))
			config, err := s.config()
			if err != nil {
				t.Fatal(err)
			}
			got, err := config.EKS(t.Context())
			want, wantErr := eks.NewDefaultEndpointResolverV2().ResolveEndpoint(t.Context(), eks.EndpointParameters{Region: &region, UseFIPS: &variant[0], UseDualStack: &variant[1]})
			if (err == nil) != (wantErr == nil) || got.URL != want.URI.String() {
				t.Errorf("%s with FIPS and dual-stack %v: got %q, %v; want %q, %v", region, variant, got.URL, err, &want.URI, wantErr)
			}
		}
	}
}
