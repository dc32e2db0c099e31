package target

import (
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Record is how an exec block asks for a target, with what the source pins.
type Record struct {
	Args      []string
	Variables []sources.Pin
	// Omitted are the pins that only the config file could hold.
	Omitted []sources.Pin
	// Exact says that no other cluster can have the same record.
	Exact      bool
	Qualifiers []string
	Note       string
}

// Record returns what to write for the target at this endpoint. forMachine is
// for the caller's own kubeconfig, and not for a file that may be committed.
func (t *Target) Record(c *caller.Caller, found kube.Endpoint, forMachine bool) Record {
	var pins sources.Pins
	if pinner, ok := t.Source.(sources.Pinner); ok {
		pins = pinner.Pins(c, found)
	}
	record := Record{Qualifiers: pins.Qualifiers, Exact: !pins.Vague}
	if i := t.settingIndex("server"); i >= 0 { // which an exec block leaves out
		record.Exact = t.Spec.Settings[i].at != ""
	}
	pinned, wanted := *t, pins.Cluster
	pinned.Spec.Settings = slices.Clone(t.Spec.Settings)
	if forMachine {
		record.Note, wanted = pins.Note, slices.Concat(pins.Cluster, pins.Machine)
		for i, setting := range pinned.Spec.Settings {
			if !strings.HasPrefix(setting.typed, "~") { // kubectl runs in any directory
				pinned.Spec.Settings[i].typed = setting.Value
			}
		}
	}
	definition, _ := LookupSource(t.Spec.Source)
	flags := SourceFlags(definition)
	for _, pin := range wanted {
		switch takesFlags := t.Name == "" || forMachine; { // a sidecar refuses a flag after a name
		case t.settingIndex(pin.Flag) >= 0:
		case pin.Flag != "" && takesFlags:
			if pin.Value != "" {
				pinned.Spec.Settings = append(pinned.Spec.Settings, Setting{Name: pin.Flag, Value: pin.Value, flag: flags.Lookup(pin.Flag)})
			}
		case pin.Variable != "":
			record.Variables = append(record.Variables, pin)
		case pin.Value != "":
			record.Omitted = append(record.Omitted, pin)
		}
	}
	record.Args = pinned.ExecArgs(false)
	return record
}

func (t *Target) settingIndex(name string) int {
	return slices.IndexFunc(t.Spec.Settings, func(s Setting) bool { return s.Name == name && s.Value != "" })
}
