package target

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

func TestInlineTargets(t *testing.T) {
	for line, want := range map[string]struct{ label, typed, absolute string }{
		"--profile eks --region r eks get-token --cluster-name n --output json --token-only": {
			"eks n", "eks --profile eks --region r --cluster-name n", "eks --profile eks --region r --cluster-name n",
		},
		"file --path=k3s.yaml --server host --crds crds --watch ~/w": {
			"file k3s.yaml", "file --path k3s.yaml --watch ~/w", "file --path /work/k3s.yaml --watch /home/u/w",
		},
		"exec --refresh 1m -- ./login --config x --token-only": {
			"exec login", "exec --refresh 1m -- ./login --config x --token-only", "exec --refresh 1m -- /work/login --config x --token-only",
		},
		"vault-kubernetes --role=-odd --cluster-role-binding": {
			"vault-kubernetes -odd", "vault-kubernetes --role=-odd --cluster-role-binding", "vault-kubernetes --role=-odd --cluster-role-binding",
		},
	} {
		got, err := resolve(t, "", strings.Fields(line)...)
		if err != nil {
			t.Errorf("%s: %v", line, err)
			continue
		}
		if typed, absolute := strings.Join(got.ExecArgs(false), " "), strings.Join(got.ExecArgs(true), " "); got.Label() != want.label || typed != want.typed || filepath.ToSlash(absolute) != want.absolute {
			t.Errorf("%s:\n got %s | %s | %s\nwant %+v", line, got.Label(), typed, absolute, want)
		}
	}
}

func TestFlagMistakesQuoteNoValue(t *testing.T) {
	for line, want := range map[string]struct{ message, hint string }{
		"vault-kv --token=hunter2":                                {"unknown flag: --token", "did you mean --token-"},
		"vault-kv -path x":                                        {"unknown flag: -p", "did you mean --path?"},
		"vault-kv --path x --refresh hunter2":                     {"--refresh is not a duration", "10m"},
		"vault-kv --path":                                         {"--path needs a value", "follow it"},
		"vault-kv --path x --certificate-authority-data hunter2":  {"holds no certificate", "PEM"},
		"vault-kv --path x --proxy-url http://user:hunter2@proxy": {"holds a password", "HTTPS_PROXY"},
		"vault-kv --path x --server https://user:hunter2@host":    {"not a plain https URL", "https://"},
		"vault-kv --path x --schema s --kubernetes-version 1.34":  {"both set", "keep one"},
		"file --path x " + strings.Repeat("hunter2", 20):          {"unexpected argument", "help file"},
		"exec": {"needs a command", "after --"},
		"get":  {"no target is named", "get NAME"},
	} {
		_, err := resolve(t, "", strings.Fields(line)...)
		if !fault.Is(err, fault.Usage) {
			t.Errorf("%s: %v", line, err)
		} else if report := fault.From(err).Report(); !strings.Contains(report, want.message) || !strings.Contains(report, want.hint) || strings.Contains(report, "hunter2") {
			t.Errorf("%s: %s", line, report)
		}
	}
}

func TestSameServer(t *testing.T) {
	for other, same := range map[string]bool{"https://KUBE.example.com:443/": true, "kube.example.com": true, "https://kube.example.com:6443": false, "https://kube.example.com/k8s/2": false} {
		if kube.SameServer("https://kube.example.com", other) != same {
			t.Errorf("%s: same = %v", other, !same)
		}
	}
}

// Whatever parses must give an exec block that parses to the same.
func FuzzArgs(f *testing.F) {
	f.Add("--region r eks get-token --cluster-name n --role arn:aws:iam::111122223333:role/r")
	f.Add("exec --watch w -- login --flag")
	f.Add("gke --use_application_default_credentials --cluster c --project p --location l")
	f.Add("vault-kubernetes --role r --audiences a,b --ttl 10m")
	f.Fuzz(func(t *testing.T, line string) {
		execArgs := func(args []string) ([]string, error) {
			ref, err := ParseRef(args)
			if err != nil || ref.Name != "" {
				return nil, err
			}
			parsed, err := new(Resolver).Resolve(caller.New([]string{"HOME=/h"}, "/"), ref)
			if err != nil {
				return nil, err
			}
			return parsed.ExecArgs(true), nil
		}
		first, err := execArgs(strings.Split(line, " "))
		if err != nil && !fault.Is(err, fault.Usage) {
			t.Fatalf("not a usage error: %v", err)
		}
		if first == nil {
			return
		}
		if second, err := execArgs(first); err != nil || !slices.Equal(first, second) {
			t.Errorf("%q became %q, %v", first, second, err)
		}
	})
}
