package migrate_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
)

func TestInputPastALimitIsRefused(t *testing.T) {
	for _, text := range []string{"(", "[", "!", "-", "a ? b : ", `"${`, "{a=", "1+", "a&&", "a=="} {
		plan, _ := files{"deep.tf": "a = " + strings.Repeat(text, 20_000)}.migrated(t, direct())
		if !strings.Contains(report(plan), "nested more than 500 deep") {
			t.Errorf("%s: %s", text, report(plan))
		}
	}
	if plan, _ := (files{"deep.tf.json": strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)}).migrated(t, direct()); len(plan.Unread) != 1 {
		t.Error("deep JSON was read")
	}

	doubling := []string{`l0 = ["eks"]`}
	for i := range 60 {
		doubling = append(doubling, fmt.Sprintf("l%d = concat(local.l%d, local.l%[2]d)", i+1, i))
	}
	withBlock(runs("aws", "local.l60")).and("locals.tf", block("locals", doubling...)).wantLeft(t, false, "args has more than 500 parts")
}

func TestALargeFileIsOnlySearched(t *testing.T) {
	large := strings.Repeat(block(`resource "a" "b"`, "provider = aws.other"), 20_000)
	for extra, want := range map[string]string{
		"":                       "removed data.aws_eks_cluster_auth.x",
		output("t", authToken):   "is still used here",
		`terraform { cloud {} }`: "unread large.tf:1: it is larger than the limit of 256 KiB",
	} {
		if plan, _ := eksWith().and("large.tf", large+extra).migrated(t, direct()); !strings.Contains(report(plan), want) || len(plan.Unread) > 0 != strings.HasPrefix(want, "unread") {
			t.Errorf("want %s in\n%s", want, report(plan))
		}
	}
}

// A fuzzer's bytes seldom parse, so this one drops settings and swaps their values.
func TestStoriesWithSettingsMixedUp(t *testing.T) {
	random, setting := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`(?m)^ +\w+ += (.*[^{(\[\n])$`)
	all := stories(t)
	values := []string{"null", `""`, "[]", "{}", "0", "local.kube", "each.value", "try()", "a[*]"}
	for _, s := range all {
		for _, match := range setting.FindAllStringSubmatch(s.module["main.tf"], -1) {
			values = append(values, match[1])
		}
	}
	for range 300 {
		s := all[random.IntN(len(all))]
		module := maps.Clone(s.module)
		module["main.tf"] = setting.ReplaceAllStringFunc(module["main.tf"], func(line string) string {
			name, _, _ := strings.Cut(line, "=")
			switch random.IntN(12) {
			case 0:
				return ""
			case 1:
				return name + "= " + strings.TrimSuffix(values[random.IntN(len(values))], ",")
			}
			return line
		})
		for _, options := range []migrate.Options{direct(), throughGateway()} {
			options.Provider = random.IntN(2) == 0
			_, after := module.migrated(t, options)
			if again, _ := after.migrated(t, options); len(again.Changes) > 0 {
				t.Fatalf("a second run changes\n%s\n%s", after["main.tf"], again.Changes[0].Diff())
			}
		}
	}
}

// Whatever a module holds, its migration parses and is the last one.
func FuzzMigrate(f *testing.F) {
	for _, s := range stories(f) {
		f.Add(s.module["main.tf"], s.options.Gateway != nil)
	}
	f.Fuzz(func(t *testing.T, text string, gateway bool) {
		options := direct()
		if gateway {
			options = throughGateway()
		}
		_, after := files{"main.tf": text}.migrated(t, options)
		if again, _ := after.migrated(t, options); len(again.Changes) > 0 {
			t.Errorf("a second run changes\n%s", after["main.tf"])
		}
	})
}
