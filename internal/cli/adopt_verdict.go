package cli

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// approver lets a user be switched if all of its contexts matched, and it is still
// as it was when they did.
func (v *verification) approver(file string) func(string, *api.AuthInfo) error {
	byUser := map[string][]comparison{}
	for _, c := range v.comparisons {
		if c.trial.File == file {
			byUser[c.trial.Name] = append(byUser[c.trial.Name], c)
		}
	}
	return func(name string, user *api.AuthInfo) error {
		if len(byUser[name]) == 0 || !reflect.DeepEqual(user, byUser[name][0].trial.Before) {
			v.edited = true
			return errors.New("it was edited while it was being checked")
		}
		var unchecked error
		for _, c := range byUser[name] {
			if c.err != nil {
				unchecked = errors.New("it could not be checked")
			} else if !c.same {
				return errors.New("the cluster of " + c.context + " would see another identity")
			}
		}
		return unchecked
	}
}

func (v *verification) print() {
	const indent = len("unchecked  ")
	out, margin := v.stdout, strings.Repeat(" ", indent)
	var masked bool
	for _, c := range v.comparisons {
		name := printable(cmp.Or(c.context, "user "+c.trial.Name))
		switch {
		case c.err != nil:
			out.printf("%s  %s\n", out.paint(yellow, "unchecked"), name)
			printProblem(out, indent, c.err.Error(), fault.From(c.err).Hint)
			continue
		case !c.same:
			out.printf("%s    %s\n", out.paint(red, "DIFFERS"), name)
		case c.masked:
			masked = true
			out.printf("%s      %s\n", out.paint(green, "same*"), name)
		default:
			out.printf("%s       %s\n", out.paint(green, "same"), name)
			out.printIndented(margin, indent, c.after.String())
			continue
		}
		out.printIndented(margin+"before: ", indent+len("before: "), c.before.String())
		out.printIndented(margin+"after:  ", indent+len("before: "), c.after.String())
	}
	if masked {
		out.printIndented("* ", 2, "The session's name was masked, since the old plugin makes up a new one for each session.")
	}
	if len(v.comparisons) > 0 {
		out.printf("\n")
	}
}

// failure is nil if every user that could be switched was the same.
func (v *verification) failure() error {
	var differ, unchecked int
	for _, c := range v.comparisons {
		if c.err != nil {
			unchecked++
		} else if !c.same {
			differ++
		}
	}
	summary := fmt.Sprintf("%d same, %d different, %d unchecked", len(v.comparisons)-differ-unchecked, differ, unchecked)
	switch {
	case differ+unchecked > 0:
		return &exitStatus{int(fault.Other), fault.New(fault.Other, "not every context was verified: "+summary, "")}
	case v.edited:
		return &exitStatus{int(fault.Other), fault.New(fault.Other, "the kubeconfig was edited meanwhile", "run this again")}
	}
	return nil
}
