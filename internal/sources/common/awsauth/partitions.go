package awsauth

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// partition is a part of AWS whose keys mean nothing in the others. Its regions
// are listed here because asking AWS takes a permission that listing clusters does not.
type partition struct {
	// id is its name in ARNs, and prefix starts the name of each of its regions.
	id, prefix string
	// regions start with the one that serves a caller who names none.
	regions string
}

// optInRegions know no keys of an account that has not enabled them.
const optInRegions = "af-south-1 ap-east-1 ap-east-2 ap-south-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-6 " +
	"ap-southeast-7 ca-west-1 eu-central-2 eu-south-1 eu-south-2 il-central-1 me-central-1 me-south-1 mx-central-1"

// findPartition returns the first that matches, or else the commercial one.
func findPartition(matches func(partition) bool) partition {
	for _, p := range []partition{
		{"aws-cn", "cn-", "cn-north-1 cn-northwest-1"},
		{"aws-us-gov", "us-gov-", "us-gov-west-1 us-gov-east-1"},
		{"aws-eusc", "eusc-", "eusc-de-east-1"},
		{"aws-iso", "us-iso-", "us-iso-east-1 us-iso-west-1"},
		{"aws-iso-b", "us-isob-", "us-isob-east-1 us-isob-west-1"},
		{"aws-iso-e", "eu-isoe-", "eu-isoe-west-1"},
		{"aws-iso-f", "us-isof-", "us-isof-south-1 us-isof-east-1"},
	} {
		if matches(p) {
			return p
		}
	}
	return partition{id: "aws", regions: "us-east-1 us-east-2 us-west-1 us-west-2 ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 " +
		"ap-southeast-1 ap-southeast-2 ca-central-1 eu-central-1 eu-north-1 eu-west-1 eu-west-2 eu-west-3 sa-east-1 " + optInRegions}
}

// RegionsBeside returns the known regions of that region's partition, by default the commercial one.
func RegionsBeside(region string) []string {
	return strings.Fields(findPartition(func(p partition) bool {
		return strings.HasPrefix(strings.TrimPrefix(region, "fips-"), p.prefix) || region == p.id+"-global"
	}).regions)
}

// IsOptIn reports whether an account has to enable the region.
func IsOptIn(region string) bool { return slices.Contains(strings.Fields(optInRegions), region) }

// HomeRegion returns a region in the ARN's partition, by default the commercial one.
func HomeRegion(name string) string {
	parsed, _ := arn.Parse(name)
	return strings.Fields(findPartition(func(p partition) bool { return p.id == parsed.Partition }).regions)[0]
}
