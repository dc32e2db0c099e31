package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/cli/adopt"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
	"github.com/kube-cred/kube-cred/internal/target"
)

func adoptCommand() command {
	return command{
		name: "adopt", operands: "[flags]", summary: "Switch a kubeconfig's users to kube-cred, or undo that",
		about: `It rewrites the users that run aws, aws-iam-authenticator, Google's plugin,
Azure's kubelogin or kubectl oidc-login. Each keeps its identity. It says why it
leaves any other user alone. The original is kept as FILE.before-kube-cred, from
which --undo restores just the switched users.

With --verify, each context's cluster says who you are with the old plugin and
with kube-cred. Only users that match are switched. It exits 1 if any differs or
cannot be checked. Without --verify, it uses no network.`,
		examples: []string{
			"kube-cred adopt --verify", "kube-cred adopt --verify --dry-run", "kube-cred adopt --kubeconfig ci/kubeconfig.yaml",
			"kube-cred adopt --wrap --kube-context prod", "kube-cred adopt --undo",
		},
		define: func(flags *pflag.FlagSet) action {
			a := adoption{Options: adopt.Options{Sources: target.Sources(), Check: acceptsArgs}}
			flags.BoolVar(&a.verify, "verify", false, "switch only the users whom their clusters see as the same identity afterwards")
			flags.BoolVar(&a.login, "login", false, "with --verify, let both tools log you in, one context at a time")
			sources.PathVar(flags, &a.file, "kubeconfig", "the `file` to change (default: each in $KUBECONFIG, else ~/.kube/config)")
			flags.StringArrayVar(&a.contexts, contextFlag, nil, "change only the user of the context with this `name`; may be repeated")
			flags.BoolVar(&a.Wrap, "wrap", false, "also put every other plugin behind kube-cred's cache")
			flags.BoolVar(&a.undo, "undo", false, "switch the adopted users back to their earlier tools")
			flags.BoolVar(&a.DryRun, "dry-run", false, "show the changes without making them")
			return a.run
		},
	}
}

type adoption struct {
	adopt.Options
	file                string
	contexts            []string
	undo, verify, login bool
}

func (a *adoption) run(s *session, args []string) error {
	switch {
	case len(args) > 0:
		return usageError("adopt takes its file as --kubeconfig FILE", "adopt")
	case a.undo && a.Wrap:
		return usageError("--undo takes no --wrap: it undoes both kinds", "adopt")
	case a.undo && a.verify:
		return usageError("--undo takes no --verify", "adopt")
	case a.login && !a.verify:
		return usageError("--login goes with --verify", "adopt")
	case a.login && !isTerminal(s.stdin):
		return usageError("--login needs a terminal", "adopt")
	}
	files, err := a.files()
	if err != nil {
		return err
	}
	chosen, err := chosenUsers(files, a.contexts)
	if err != nil {
		return err
	}
	program, lasts, missing := stableProgram()
	if missing != nil { // the warning about PATH covers it
		program, lasts = kubeconfig.Command, true
	}
	a.Program, a.SecretDir = program, filepath.Join(caller.Self().ConfigDir(), "secrets")
	apply := adopt.Options.File
	if a.undo {
		apply = adopt.Options.Undo
	}
	var verified *verification
	if a.verify {
		if verified, err = a.verifyAll(s, files, chosen); err != nil {
			return err
		}
	}
	var written []string
	for _, file := range files { // one that fails does not keep the others back
		if a.Only = chosen[file]; a.verify {
			a.Approve = verified.approver(file)
		}
		report, failure := apply(a.Options, s.ctx, file)
		if err = errors.Join(err, failure); failure == nil {
			written = append(written, a.print(s.stdout, file, report)...)
		}
	}
	if _, err := exec.LookPath(kubeconfig.Command); err != nil && !a.undo {
		s.stderr.note("warning: %s", notOnPath)
	}
	if !lasts && slices.Contains(written, program) {
		s.warnOfUpgrades(program)
	}
	switch {
	case a.verify:
		verified.print()
		err = errors.Join(err, verified.failure())
	case len(written) == 0 || a.undo:
	case a.DryRun:
		s.stderr.note("add --verify to have each cluster confirm that you stay the same user")
	default:
		s.stderr.note("no cluster was asked: `kube-cred doctor --all` shows who you are now, and after --undo, `kube-cred adopt --verify` compares that with before")
	}
	return err
}

// files passes over missing ones, as kubectl does.
func (a *adoption) files() (present []string, err error) {
	files := kubeconfig.Files()
	if a.file != "" {
		files = []string{userPath(a.file)}
	}
	for _, file := range files {
		_, err := os.Stat(file)
		if !os.IsNotExist(err) && caller.Self().Path(file) != os.DevNull && !slices.ContainsFunc(present, func(other string) bool { return userfile.SameFile(file, other) }) {
			present = append(present, file)
		}
	}
	if len(present) == 0 {
		return nil, fault.New(fault.NotFound, "there is no kubeconfig at "+strings.Join(files, " or "), "name one with --kubeconfig, or write one with `kube-cred clusters` or `kube-cred kubeconfig`")
	}
	return present, nil
}

// chosenUsers returns the contexts' users by the file that defines them, or
// nothing if no context is named.
func chosenUsers(files, contexts []string) (map[string]map[string]bool, error) {
	if len(contexts) == 0 {
		return nil, nil
	}
	view, err := kubeconfig.Load(files)
	if err != nil {
		return nil, err
	}
	chosen := map[string]map[string]bool{}
	for _, file := range files {
		chosen[file] = map[string]bool{}
	}
	for _, name := range contexts {
		user, file, err := view.UserOf(name)
		if err != nil {
			return nil, err
		}
		chosen[file][user] = true
	}
	return chosen, nil
}

func acceptsArgs(args []string) error {
	ref, err := target.ParseRef(args)
	if err == nil {
		_, err = new(target.Resolver).Resolve(caller.Self(), ref)
	}
	return err
}

// print returns the values that were written.
func (a *adoption) print(out *output, file string, report adopt.Report) (written []string) {
	changed := 0
	for _, outcome := range report.Users {
		if errors.Is(outcome.LeftBecause, errUnverified) {
			continue
		} else if outcome.LeftBecause != nil {
			out.printf("%s\n", printable(file+": left user "+outcome.User+" alone: "+outcome.LeftBecause.Error()))
			continue
		}
		changed++
		for _, change := range outcome.Changes {
			written = append(written, change.After)
		}
		if a.verify && !a.DryRun { // its rows name them
			if outcome.Note != "" {
				out.printf("%s\n", printable(file+": user "+outcome.User+": "+outcome.Note))
			}
			continue
		}
		out.printf("%s\n", out.paint(bold, printable("@@ "+file+": user "+outcome.User+" @@")))
		for _, change := range outcome.Changes {
			if change.Before != "" {
				out.printf("%s\n", out.paint(red, printable("-  "+change.Field+": "+change.Before)))
			}
			if change.After != "" {
				out.printf("%s\n", out.paint(green, printable("+  "+change.Field+": "+change.After)))
			}
		}
		if outcome.Note != "" {
			out.printf("   note: %s\n", outcome.Note)
		}
	}
	switch users := counted(changed, "user"); {
	case changed == 0 && a.verify:
		out.printf("%s: no user was switched\n", file)
	case changed == 0:
		out.printf("%s: nothing to change\n", file)
	case a.DryRun:
		out.printf("%s: would change %s; nothing was written\n", file, users)
	case a.undo:
		out.printf("%s: restored %s\n", file, users)
	default:
		out.printf("%s: changed %s; the original is %s\n", file, users, report.Backup)
	}
	return written
}
