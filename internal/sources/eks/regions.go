package eks

import (
	"slices"
	"strings"
)

// The regions of EKS. Asking AWS for them would take a permission that listing
// clusters does not.
const (
	defaultRegions = "ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-southeast-1 ap-southeast-2 ca-central-1 " +
		"eu-central-1 eu-north-1 eu-west-1 eu-west-2 eu-west-3 sa-east-1 us-east-1 us-east-2 us-west-1 us-west-2"
	// optInRegions know no keys of an account that has not enabled them.
	optInRegions = "af-south-1 ap-east-1 ap-east-2 ap-south-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-6 " +
		"ap-southeast-7 ca-west-1 eu-central-2 eu-south-1 eu-south-2 il-central-1 me-central-1 me-south-1 mx-central-1"
)

// regionsBeside returns every region of that region's partition, by default the commercial one.
func regionsBeside(region string) []string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return []string{"cn-north-1", "cn-northwest-1"}
	case strings.HasPrefix(region, "us-gov-"):
		return []string{"us-gov-east-1", "us-gov-west-1"}
	}
	return strings.Fields(defaultRegions + " " + optInRegions)
}

func isOptIn(region string) bool { return slices.Contains(strings.Fields(optInRegions), region) }

// rehyphenated returns the known region that differs at most in hyphens, as
// eu-west-1 does from eu-west1. Any other name may be a newer region, and stays.
func rehyphenated(region string) string {
	for _, known := range regionsBeside(region) {
		if strings.ReplaceAll(known, "-", "") == strings.ReplaceAll(region, "-", "") {
			return known
		}
	}
	return region
}
