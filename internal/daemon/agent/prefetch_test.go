package agent

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestPrefetchKeepsEveryTargetAtHand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last Answered
		r := newRig(t, policy, func(o *Options) { o.Prefetch, o.Observer = true, func(a Answered) { last = a } })
		wantCold := func(want string) {
			t.Helper()
			if got := r.NotReady(); !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Fatalf("not ready: %q, want %q", got, want)
			}
		}
		wantCold("2 of its 2")
		go r.Prefetch(t.Context())
		synctest.Wait()
		wantCold("")
		for range 20 * 60 { // four lifetimes with no caller
			time.Sleep(time.Second)
			for _, target := range r.Health().Targets {
				if time.Until(target.Expires) < time.Minute {
					t.Fatalf("%s is left to lapse", target.Name)
				}
			}
		}
		if r.serves(alice, "prod"); !last.Cached {
			t.Error("the first caller waited")
		}

		r.write("config.yaml", policy+"  late: {source: file, path: late.yaml}\n")
		time.Sleep(3 * time.Minute) // longer than the cache remembers a failure
		wantCold("1 of its 3")
		for _, target := range r.Health().Targets {
			if target.Failing != (target.Name == "late") {
				t.Errorf("%s is failing: %t", target.Name, target.Failing)
			}
		}
		r.write("late.yaml", testbed.Kubeconfig("https://late.example.com", "", testbed.Credential{Token: "token-late"}))
		time.Sleep(maxPrefetchPause + time.Second)
		wantCold("")

		if err := os.Remove(r.dir + "/late.yaml"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(6 * time.Minute)
		wantCold("1 of its 3")
		r.write("config.yaml", policy)
		wantCold("")
	})
}
