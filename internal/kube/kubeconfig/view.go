package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// View is what kubectl makes of its files together: of two entries with one
// name, the first wins.
type View struct {
	files  []string
	config *api.Config
}

// Load passes over files that do not exist, as kubectl does.
func Load(files []string) (*View, error) {
	v := &View{files: files, config: api.NewConfig()}
	for _, path := range slices.Backward(files) {
		text, err := sys.ReadText(path, maxSize)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fault.Wrap(fault.Usage, err, "cannot read the kubeconfig", "check KUBECONFIG and the file's permissions")
		}
		config, err := clientcmd.Load(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, malformed(text, err))
		}
		for name, cluster := range config.Clusters {
			cluster.LocationOfOrigin, v.config.Clusters[name] = path, cluster
		}
		for name, user := range config.AuthInfos {
			user.LocationOfOrigin, v.config.AuthInfos[name] = path, user
		}
		maps.Copy(v.config.Contexts, config.Contexts)
		v.config.CurrentContext = cmp.Or(config.CurrentContext, v.config.CurrentContext)
	}
	return v, nil
}

// Current returns the name of the current context, if there is one.
func (v *View) Current() string { return v.config.CurrentContext }

// Names returns those of all contexts, sorted.
func (v *View) Names() []string { return slices.Sorted(maps.Keys(v.config.Contexts)) }

// UserOf returns the name of a context's user, and the file that defines it.
func (v *View) UserOf(context string) (user, file string, err error) {
	found, err := v.lookUp(context)
	if err != nil {
		return "", "", err
	}
	return found.AuthInfo, v.config.AuthInfos[found.AuthInfo].LocationOfOrigin, nil
}

// lookUp returns a context whose user exists.
func (v *View) lookUp(name string) (*api.Context, error) {
	var names []string
	context := v.config.Contexts[name]
	if context == nil {
		names = v.Names()
	}
	if i := slices.IndexFunc(names, func(other string) bool { return norm.NFC.String(other) == norm.NFC.String(name) }); i >= 0 {
		context = v.config.Contexts[names[i]] // an accent can be saved in two ways
	}
	switch {
	case context == nil:
		return nil, fault.New(fault.Usage, fmt.Sprintf("there is no context %q in %s", name, strings.Join(v.files, " or ")), suggest.Hint(name, names, "", "`kubectl config get-contexts` lists them"))
	case v.config.AuthInfos[context.AuthInfo] == nil:
		return nil, fault.New(fault.Usage, fmt.Sprintf("the user of the context %q does not exist", name), "add it, or choose another context")
	}
	return context, nil
}
