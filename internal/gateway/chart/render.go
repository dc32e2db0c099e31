package chart

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

const renderTimeout = time.Minute

// Renderer runs the caller's `helm template`, which reaches no cluster and fetches nothing.
type Renderer struct {
	Caller *caller.Caller
	// Values and Set are helm's. One that ends in @NAME is for that chart alone.
	Values, Set []string
	// KubernetesVersion is what templates see. It may be empty.
	KubernetesVersion string
	// Names are those of all the declared charts.
	Names []string
}

func (r Renderer) valuesFor(c *Chart, all []string) (own []string) {
	for _, value := range all {
		if at := strings.LastIndex(value, "@"); at < 0 || !slices.Contains(r.Names, value[at+1:]) {
			own = append(own, value)
		} else if value[at+1:] == c.Name {
			own = append(own, value[:at])
		}
	}
	return own
}

// Digest is the same for the same files and values, wherever they are.
func (r Renderer) Digest(c *Chart) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q\n", r.KubernetesVersion, r.valuesFor(c, r.Set))
	for _, file := range c.Files {
		fmt.Fprintf(hash, "%q %x\n", file.Name, sha256.Sum256(file.Data))
	}
	for _, path := range r.valuesFor(c, r.Values) {
		values, err := r.Caller.ReadFile(path)
		if err != nil {
			return "", fault.Wrap(fault.Usage, err, "cannot read a chart's values", "correct --crds-values; after an @ comes the name of one of these charts: "+strings.Join(r.Names, ", "))
		}
		fmt.Fprintf(hash, "%x\n", sha256.Sum256(values))
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Render returns the chart's manifests, which may hold Secrets.
func (r Renderer) Render(c *Chart) ([]byte, error) {
	helm, found := r.Caller.LookPath("helm")
	if !found {
		return nil, fault.New(fault.Usage, "the CRDs in the templates of "+c.Path+" need the helm program, which is not on PATH",
			"install helm, or save the output of `helm template` elsewhere and give that to --crds")
	}
	args := []string{"template", c.Path, "--skip-tests"}
	if r.KubernetesVersion != "" {
		args = append(args, "--kube-version="+r.KubernetesVersion)
	}
	for _, path := range r.valuesFor(c, r.Values) {
		args = append(args, `--values="`+strings.ReplaceAll(path, `"`, `""`)+`"`) // helm reads a list in CSV
	}
	for _, pair := range r.valuesFor(c, r.Set) {
		args = append(args, "--set="+pair)
	}
	ctx, cancel := context.WithTimeout(context.Background(), renderTimeout)
	defer cancel()
	cmd := sys.Command(ctx, helm, args...)
	environ, dir := r.Caller.Process()
	cmd.Env, cmd.Dir, cmd.WaitDelay = append(slices.Clone(environ), "KUBECONFIG="+os.DevNull), dir, time.Second
	manifests, err := cmd.Output()
	if fault.Is(err, fault.Usage) { // it was not started
		return nil, err
	} else if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		return nil, renderFailure(c, exit)
	} else if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot run "+helm, "reinstall helm")
	}
	return manifests, nil
}

var templatePlace = regexp.MustCompile(`[\w./-]+/templates/[\w./-]+(:\d+)?`)

// renderFailure leaves out helm's own words, which can quote a value.
func renderFailure(c *Chart, exit *exec.ExitError) error {
	cause, hint := exit.String(), "run `"+shell.Join("helm", "template", c.Path)+"` with the same values to see why; give values with --crds-values or --crds-set"
	switch said := string(exit.Stderr); {
	case strings.Contains(said, "missing in charts/"):
		cause, hint = "a dependency is missing", "kube-cred fetches nothing: run `"+shell.Join("helm", "dependency", "build", c.Path)+"`"
	case strings.Contains(said, "specifications of the schema"):
		cause = "the values do not meet its values.schema.json"
	case strings.Contains(said, "requires kubeVersion"):
		cause, hint = "it needs another version of Kubernetes", "set --kubernetes-version to one that its Chart.yaml allows"
	case templatePlace.MatchString(said):
		cause = "it stops at " + templatePlace.FindString(said)
	}
	return fault.New(fault.Usage, "helm cannot render "+c.Path+": "+cause, hint)
}
