//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestDocumentedTerraformIsValid(t *testing.T) {
	t.Parallel()
	tf := testbed.NewUser(t).Terraform(testbed.TerraformCurrent, "docs")
	validated := 0
	for i, block := range testbed.DocBlocks(t, "hcl") {
		dir := fmt.Sprint(block.Page, "-", i)
		tf.User.WriteFile(dir+"/main.tf", block.Text)
		tf.MustRun("fmt", "-write=false", dir) // which checks the syntax of Vault's policies too
		// Other pages show excerpts, data sources need cloud providers, and iam_role is Terragrunt's.
		if block.Page != "terraform.md" && block.Page != "README.md" || strings.Contains(block.Text, `data "aws_`) || strings.HasPrefix(block.Text, "iam_role") {
			continue
		}
		validated++
		tf.User.WriteFile(dir+"/prod-ca.crt", testbed.NewCA(t).PEM)
		tf.MustRun("-chdir="+dir, "init", "-backend=false")
		tf.MustRun("-chdir="+dir, "validate")
	}
	if validated == 0 {
		t.Error("no configuration was found")
	}
}
