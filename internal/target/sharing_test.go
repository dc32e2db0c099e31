package target

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

func TestWhomATargetAllows(t *testing.T) {
	got, err := resolve(t, "targets:\n  a: {source: file, path: x, allow-uids: [7, 2000-2999, 4000 - 4001], allow-gids: 50-51}", "get", "a")
	if err != nil {
		t.Fatal(err)
	}
	for uid, want := range map[uint32]bool{0: false, 7: true, 50: false, 1999: false, 2000: true, 2999: true, 3000: false, 4001: true} {
		if got.Sharing.Allows(uid, []uint32{7, 2000}) != want {
			t.Errorf("uid %d: want %t", uid, want)
		}
	}
	if !got.Sharing.Allows(1, []uint32{1, 51}) || got.Sharing.ForgetLimit != 10 {
		t.Errorf("a group's member is not allowed, or the limit is not the default: %+v", got.Sharing)
	}
}

func TestAWorkerBuildsTheSameSourceForAUID(t *testing.T) {
	shared, err := resolve(t, "targets:\n  a: {source: eks, cluster-name: x, role-arn: 'arn:x', per-uid: true}", "get", "a")
	if err != nil {
		t.Fatal(err)
	}
	own, _ := shared.ForUID(0)
	sent, _ := json.Marshal(own.Spec)
	var spec Spec
	_ = json.Unmarshal(sent, &spec)
	built, err := spec.Build()
	if err != nil || !reflect.DeepEqual(built.Source, own.Source) || reflect.DeepEqual(built.Source, shared.Source) {
		t.Errorf("the worker's source is not the uid's: %v", err)
	}
}

func TestAHugeConfigIsRefused(t *testing.T) {
	targets := func(n int, settings string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, "  t%d: {source: file, path: x%s}\n", i, settings)
		}
		return "targets:\n" + text.String()
	}
	for _, tc := range []struct{ name, text, want string }{
		{"a flow list", "x-a: [" + strings.Repeat("1,", 2_000_000) + "]", "100000 keys and list items"},
		{"a block list", "x-a:\n" + strings.Repeat("-\n", 2_000_000), "100000 keys and list items"},
		{"a block list with Unicode's line ends", "x-a:\n" + strings.Repeat("-\u0085", 200_000), "100000 keys and list items"},
		{"keys", strings.Repeat("?\n", 200_000), "100000 keys and list items"},
		{"a list that every target shares", "x-a: &a [" + strings.Repeat("1,", 50_000) + "]\n" + targets(1000, ", allow-uids: *a"), "once its aliases are followed"},
		{"targets", targets(4097, ""), "4096 targets"},
	} {
		config, err := ParseConfig("/c.yaml", []byte(tc.text))
		if err == nil {
			_, err = config.All(caller.New(nil, "/"))
		}
		if !fault.Is(err, fault.Usage) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: %v", tc.name, err)
		}
	}
}
