//go:build unix

package adopt

import (
	"os"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func systemCases(t *testing.T) []userCase {
	t.Helper()
	dir := t.TempDir()
	if err := os.Symlink(testbed.WriteFile(t, dir+"/aws.exe", "#!/bin/sh"), dir+"/aws"); err != nil {
		t.Fatal(err)
	}
	return []userCase{
		{user: plugin("./bin/token.sh"), wrap: true, want: "/bin/kube-cred exec -- DIR/bin/token.sh"},
		{user: plugin("aws.exe eks get-token"), wrap: true, want: "aws.exe is a Windows program"},
		{user: plugin(dir + "/aws eks get-token"), want: "aws is a Windows program"},
		{user: plugin("/mnt/c/sdk/gke-gcloud-auth-plugin.EXE"), want: "is a Windows program"},
		{user: gcp("cmd-path: /mnt/c/sdk/gcloud.cmd"), want: "not this system's gcloud"},
	}
}
