package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/target"
)

// backup is one of a file's copies, which is nil if it cannot be read.
type backup struct {
	path     string
	document *kubeconfig.Document
}

// Undo gives the adopted users their earlier tools, which it finds in the file's
// backups. Everything else stays as it is now.
func (o Options) Undo(ctx context.Context, path string) (report Report, err error) {
	change := func(d *kubeconfig.Document) error {
		report = Report{}
		var backups []backup
		for _, name := range kubeconfig.Backups(path) {
			document, _ := kubeconfig.Read(name)
			backups = append(backups, backup{name, document})
		}
		for _, name := range d.UserNames() {
			outcome := Outcome{User: name}
			outcome.Changes, outcome.LeftBecause = o.undoUser(d, name, backups)
			report.Users = append(report.Users, outcome)
		}
		return nil
	}
	if o.DryRun {
		err = kubeconfig.Rehearse(path, change)
	} else {
		err = kubeconfig.Edit(ctx, path, change, nil)
	}
	return report, err
}

func (o Options) undoUser(d *kubeconfig.Document, name string, backups []backup) ([]Change, error) {
	adopted := d.User(name)
	switch {
	case o.Only != nil && !o.Only[name]:
		return nil, errNotChosen
	case !kubeconfig.RunsUs(adopted):
		return nil, errors.New("it does not run kube-cred")
	}
	reason := errors.New("no backup has it from before it ran kube-cred")
	for _, b := range slices.Backward(backups) { // so that the newest gives the reason
		if b.document == nil {
			reason = fmt.Errorf("the backup %s, which may have its earlier tool, cannot be read", b.path)
		} else if usesAnotherTool(b.document.User(name)) {
			reason = fmt.Errorf("its arguments have changed since it was adopted; its earlier tool is in %s", b.path)
		}
	}
	for _, b := range backups {
		if b.document == nil || !usesAnotherTool(b.document.User(name)) {
			continue
		}
		p, matches := o.adoptedAs(b.document.User(name), adopted.Exec.Args)
		if !matches {
			continue
		}
		if b.document.User(name).Exec == nil && len(adopted.Exec.Env) > 0 {
			return nil, errors.New("it has gained an env, which an auth-provider cannot keep")
		}
		if o.addedTimeout(b.document.User(name), adopted) {
			d.RemoveVariable(name, sources.TimeoutVariable)
		}
		d.SwitchBack(name, b.document)
		restored := d.User(name)
		undone := changes(restored, adopted, p.shownArgs(restored))
		for i, change := range undone {
			undone[i].Before, undone[i].After = change.After, change.Before
		}
		return undone, nil
	}
	return nil, reason
}

// addedTimeout reports whether the user's time limit is the one that adopting gave it.
func (o Options) addedTimeout(original, adopted *api.AuthInfo) bool {
	_, had := timeoutOf(original)
	now, _ := timeoutOf(adopted)
	conversion, err := o.conversion(original)
	return !had && err == nil && now == sources.TimeoutVariable+"="+conversion.Timeout.String()
}

func usesAnotherTool(user *api.AuthInfo) bool {
	return user != nil && !kubeconfig.RunsUs(user) && (user.Exec == nil) != (user.AuthProvider == nil)
}

// adoptedAs reports whether adopting the original gives these arguments, paths
// of this machine aside.
func (o Options) adoptedAs(original *api.AuthInfo, args []string) (plan, bool) {
	p := plan{args: args}
	if conversion, err := o.conversion(original); err == nil && len(args) > 2*len(conversion.Secrets) {
		own := args[:len(args)-2*len(conversion.Secrets)]
		if p.secrets = make([]secretFile, len(conversion.Secrets)); slices.Equal(own, conversion.Args) || slices.Equal(own, conversion.FormerArgs) {
			return p, true
		}
	}
	if p.wrapped = len(target.Wrapping("")); original.Exec == nil || len(args) < p.wrapped {
		return p, false
	}
	program := args[p.wrapped-1]
	return p, sys.ProgramName(program) == sys.ProgramName(original.Exec.Command) && slices.Equal(args, append(target.Wrapping(program), original.Exec.Args...))
}
