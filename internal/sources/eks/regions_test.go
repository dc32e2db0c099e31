package eks

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// searched returns the regions that --all-regions leads to with this default profile.
func searched(t *testing.T, profile string) (regions []string) {
	t.Helper()
	config := testbed.WriteFile(t, t.TempDir()+"/config", "[default]\nsource_profile = default\naws_access_key_id = a\naws_secret_access_key = b\n"+profile)
	login := must(awsauth.Keys{ID: "a", Secret: "b"}.Login())
	listing, err := new(source).List(t.Context(), newCaller(t, "AWS_CONFIG_FILE="+config), login, filter{AllRegions: true}.query(queryIdentity, ""))
	if err != nil {
		t.Fatal(err)
	}
	for _, scope := range listing.Scopes {
		regions = append(regions, scope.Place)
	}
	return regions
}

func TestAllRegionsAreThoseOfTheAWSCLIsPartition(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testbed.Tool(t, "aws", "aws"), "../../lib/python3.??/site-packages/awscli/botocore/data/partitions.json"))
	var known struct {
		Partitions []struct {
			ID      string
			Regions map[string]struct{}
		}
	}
	if len(files) != 1 || json.Unmarshal(must(os.ReadFile(files[0])), &known) != nil || len(known.Partitions) == 0 {
		t.Fatalf("cannot read the AWS CLI's partitions from %q", files)
	}
	for _, partition := range known.Partitions {
		var want []string
		role := "role_arn = arn:" + partition.ID + ":iam::111122223333:role/r\n"
		profiles := []string{role}
		for region := range partition.Regions {
			if profiles = append(profiles, role+"region = "+region); !strings.HasSuffix(region, "-global") {
				want = append(want, region)
			}
		}
		slices.Sort(want)
		for _, profile := range profiles {
			if got := searched(t, profile); !slices.Equal(got, want) {
				t.Errorf("with %q: %q, want %q", profile, got, want)
			}
		}
	}
}

func TestAllRegionsIncludeANewerOneThatIsConfigured(t *testing.T) {
	if got := searched(t, "role_arn = arn:aws-eusc:iam::111122223333:role/r\nregion = eusc-fr-west-1"); !slices.Equal(got, []string{"eusc-de-east-1", "eusc-fr-west-1"}) {
		t.Errorf("%q", got)
	}
}
