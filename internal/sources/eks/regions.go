package eks

import (
	"context"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
)

// allRegions returns those of the identity's partition, and the configured one,
// which may be newer than the list.
func (s *source) allRegions(ctx context.Context, config *awsauth.Config, chain *awsauth.Chain) []string {
	switch own := config.RegionSetting(); {
	case strings.HasSuffix(own, "-global") || strings.Contains(own, "fips"): // no regions, but they name a partition
		return awsauth.RegionsBeside(own)
	case own != "":
		return append(awsauth.RegionsBeside(own), own)
	case s.role.ARN != "":
		return awsauth.RegionsBeside(awsauth.HomeRegion(s.role.ARN))
	}
	return awsauth.RegionsBeside(chain.HomeRegion(ctx))
}

// rehyphenated returns the known region that differs at most in hyphens, as
// eu-west-1 does from eu-west1. Any other name may be a newer region, and stays.
func rehyphenated(region string) string {
	for _, known := range awsauth.RegionsBeside(region) {
		if strings.ReplaceAll(known, "-", "") == strings.ReplaceAll(region, "-", "") {
			return known
		}
	}
	return region
}
