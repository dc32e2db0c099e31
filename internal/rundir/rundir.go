// Package rundir is the directory of one Terraform run, which our provider makes.
// The run's exec blocks call the plugin through a link in it, so the plugin and
// the gateway know where to leave word for the provider, whichever daemon answers.
//
// A gateway serves runs of other releases, so the names here must stay as they are.
package rundir

import (
	"os"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

// Prefix begins the name of a run's directory.
const Prefix = "kube-cred-run-"

const (
	separator   = string(os.PathSeparator)
	commandName = separator + "kube-cred" + ipc.ProgramSuffix
)

// Dir is an absolute path, or empty outside a run.
type Dir string

// Of returns the run that a command belongs to. It makes no system call.
func Of(command string) Dir {
	dir, named := strings.CutSuffix(command, commandName)
	if !named || !ipc.IsAbs(dir) || !strings.HasPrefix(dir[strings.LastIndexByte(dir, os.PathSeparator)+1:], Prefix) {
		return ""
	}
	return Dir(dir)
}

// Own returns the run that this process was started for.
func Own() Dir { return Of(os.Args[0]) }

// Command is what the run's exec blocks call. See [Dir.Link].
func (d Dir) Command() string { return string(d) + commandName }

// IsWhole reports whether the command still leads to the plugin. The provider fails a run otherwise.
func (d Dir) IsWhole() bool {
	plugin, _ := d.Plugin() // no file has an empty name
	_, pluginErr := os.Stat(plugin)
	_, commandErr := os.Stat(d.Command())
	return pluginErr == nil && commandErr == nil
}

// CAFile holds the CA, with its key, that the run trusts at a gateway's port.
func (d Dir) CAFile(port int) string {
	return string(d) + separator + "ca-" + strconv.Itoa(port) + ".key"
}

// Kind begins the name of an entry, a file with one report for a person to read.
type Kind string

const (
	// Failure fails the run.
	Failure Kind = "failure-"
	// Risk fails the run if its writer has neither removed it nor still holds its lock.
	Risk Kind = "risk-"
	// Warning is only shown.
	Warning Kind = "warning-"
)

// Create returns a new entry, still open. It returns nil outside a run, and if it
// cannot write one. Unless that is a mere warning, it then fails the run by
// removing the link, which works on a full disk.
func (d Dir) Create(kind Kind, report *fault.Error) *os.File {
	if d == "" {
		return nil
	}
	entry, err := ipc.CreateTemp(string(d), string(kind))
	if err != nil {
		if kind != Warning {
			_ = os.Remove(d.linkFile())
		}
		return nil
	}
	_, _ = entry.WriteString(report.Report()) // an empty entry counts too
	return entry
}

// Add is [Dir.Create] for an entry that needs no lock. It returns its path, if any.
func (d Dir) Add(kind Kind, report *fault.Error) (path string) {
	entry := d.Create(kind, report)
	if entry == nil {
		return ""
	}
	_ = entry.Close()
	return entry.Name()
}

// NoteCall takes the outcome of a credential call. One that finds no cluster
// fails no run, since the run may be about to create it.
func (d Dir) NoteCall(err error) {
	if fault.IsAbsent(err) {
		d.Add(Warning, fault.From(err))
	} else if err != nil {
		d.Add(Failure, fault.From(err))
	}
}
