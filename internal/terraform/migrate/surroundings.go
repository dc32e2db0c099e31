package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/hashicorp/go-version"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// surroundings is what a module says of where it runs. It holds for its children too.
type surroundings struct {
	// remote says why it may run on workers that lack kube-cred, if it may.
	remote *tfconfig.Remark
	// tooOld says why it cannot have the provider's form, if it cannot.
	tooOld *tfconfig.Remark
	// isFragment says that Terragrunt copies its files into other modules.
	isFragment bool
}

func surroundingsOf(module *tfconfig.Module) (s surroundings) {
	for _, block := range module.Blocks(tfconfig.Backend, tfconfig.RequiredVersion) {
		if what := map[string]string{"cloud": "cloud block", "remote": "remote backend"}[block.Type]; what != "" {
			s.remote = cmp.Or(s.remote, remoteRemark(block.At, what))
		} else if block.Kind == tfconfig.RequiredVersion {
			s.tooOld = cmp.Or(s.tooOld, checkVersion(block.At, block.Name))
		}
	}
	for _, f := range module.Files {
		if f.Broken != nil {
			s = s.or(surroundingsIn(f))
		}
	}
	return s
}

var (
	remoteText  = regexp.MustCompile(`\bbackend[ =]+"remote"|(?m:^|\{)[ \t]*cloud\s*\{`)
	versionText = regexp.MustCompile(`(?m)^[ \t]*(?:required_version|terraform_version_constraint)\s*=\s*"([^"$]*)"`)
)

// surroundingsIn searches the text of a file that is Terragrunt's, or does not parse.
func surroundingsIn(f *tfconfig.File) (s surroundings) {
	if found := remoteText.FindIndex(f.Text); found != nil {
		s.remote = remoteRemark(posAt(f.Name, f.Text, found[0]), "backend")
	}
	for _, found := range versionText.FindAllSubmatchIndex(f.Text, -1) {
		s.tooOld = cmp.Or(s.tooOld, checkVersion(posAt(f.Name, f.Text, found[0]), string(f.Text[found[2]:found[3]])))
	}
	return s
}

func (s surroundings) or(other surroundings) surroundings {
	return surroundings{cmp.Or(s.remote, other.remote), cmp.Or(s.tooOld, other.tooOld), s.isFragment}
}

func remoteRemark(at tfconfig.Pos, what string) *tfconfig.Remark {
	return at.Remarkf("this %s may run the module on workers that have no kube-cred", what).
		WithFix("add --provider, so that `terraform init` brings it; or --allow-remote, if the runs are local or the workers have it")
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)*`)

// checkVersion returns nil if the constraint allows a version with ephemeral resources.
// The lowest such version is the first of all, or a bound, or the one after a bound.
func checkVersion(at tfconfig.Pos, constraint string) *tfconfig.Remark {
	allowed, err := version.NewConstraint(constraint)
	if err != nil { // which Terraform reports
		return nil //nolint:nilerr // a remark is no error here
	}
	first := version.Must(version.NewVersion(tfwrite.InstallerVersion))
	candidates := []*version.Version{first}
	for _, text := range versionNumber.FindAllString(constraint, -1) {
		if bound, err := version.NewVersion(text); err == nil && bound.GreaterThanOrEqual(first) {
			parts := bound.Segments64()
			next, _ := version.NewVersion(fmt.Sprintf("%d.%d.%d", parts[0], parts[1], parts[2]+1))
			candidates = append(candidates, bound, cmp.Or(next, bound))
		}
	}
	if slices.ContainsFunc(candidates, allowed.Check) {
		return nil
	}
	return at.Remarkf("this required version rules out the provider's form, which needs Terraform 1.10 or OpenTofu 1.11").
		WithFix("allow one of those, or leave out --provider")
}

// checkRunsHere lets a block pass that needs kube-cred already, or will bring it.
func (p *planner) checkRunsHere(r *rewrite) error {
	if p.remote == nil || p.AllowRemote || p.Provider || readOwnProvider(r.provider) != nil {
		return nil
	}
	return p.remote
}
