package cli

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/cli/adopt"
	"github.com/kube-cred/kube-cred/internal/fault"
)

// errUnverified leaves a user alone for a reason that [verification.print] gives.
var errUnverified = errors.New("not all of its contexts matched")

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
		if len(v.unmatched(byUser[name][0].trial)) > 0 {
			return errUnverified
		}
		return nil
	}
}

// unmatched names the user's contexts that keep it from being switched.
func (v *verification) unmatched(trial *adopt.Trial) (names []string) {
	for _, c := range v.comparisons {
		if c.trial == trial && !c.same {
			names = append(names, c.name())
		}
	}
	return names
}

func (c comparison) name() string { return printable(cmp.Or(c.context, "user "+c.trial.Name)) }

// resultWidth is that of the report's first column.
const resultWidth = len("unchecked  ")

// print ends with what needs action.
func (v *verification) print() {
	v.printSame()
	v.printUnchecked()
	out, margin := v.stdout, strings.Repeat(" ", resultWidth)
	for _, c := range v.comparisons {
		if c.err != nil || c.same {
			continue
		}
		out.printf("\n%s    %s\n", out.paint(red, "DIFFERS"), c.name())
		out.printIndented(margin+"before: ", resultWidth+len("before: "), c.before.String())
		out.printIndented(margin+"after:  ", resultWidth+len("before: "), c.after.String())
		if c.caveat != "" {
			out.printIndented(margin, resultWidth, c.caveat)
		}
	}
}

func (v *verification) printSame() {
	out, margin := v.stdout, strings.Repeat(" ", resultWidth)
	same := slices.DeleteFunc(slices.Clone(v.comparisons), func(c comparison) bool { return !c.same })
	if len(same) == 0 {
		return
	}
	nameWidth, masked := 0, false
	for _, c := range same {
		nameWidth, masked = max(nameWidth, columns(c.name())), masked || c.masked
	}
	out.printf("\n")
	for _, c := range same {
		result := "same "
		if c.masked {
			result = "same*"
		}
		out.printf("%s      %-*s  %s\n", out.paint(green, result), nameWidth, c.name(), printable(c.after.Name))
		if c.caveat != "" {
			out.printIndented(margin, resultWidth, c.caveat)
		}
		if others := v.unmatched(c.trial); len(others) > 0 {
			out.printIndented(margin, resultWidth, "not switched, because of "+firstFew(others)+", with the same user")
		}
	}
	if masked {
		out.printIndented("* ", 2, "The session's name was masked, since the old plugin makes up a new one for each session.")
	}
}

// printUnchecked gives each cause once. It leaves out the clusters' addresses, since
// one network that is down may hide them all.
func (v *verification) printUnchecked() {
	var causes remarks
	for _, c := range v.comparisons {
		if c.err != nil {
			causes.add(c.name(), strings.Replace(c.err.Error(), "the cluster at "+c.server+":", "the cluster:", 1), fault.From(c.err).Hint)
		}
	}
	if len(causes) > 0 {
		v.stdout.printf("\n")
	}
	for _, cause := range causes {
		v.stdout.printIndented(v.stdout.paint(yellow, "unchecked")+"  ", resultWidth, strings.Join(cause.names, ", "))
		printProblem(v.stdout, resultWidth+2, cause.message, cause.hint)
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
