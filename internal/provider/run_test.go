package provider

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/rundir"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPackage also gives the test a temporary directory and gateways of its own.
func newPackage(t *testing.T) (programs string) {
	t.Helper()
	programs = t.TempDir()
	t.Setenv(sys.TempVariable, testbed.SharedDir(t))
	t.Setenv("KUBE_CRED_GATEWAY_DIR", testbed.SharedDir(t))
	for _, name := range []string{"kube-cred", "kube-credd"} {
		testbed.WriteFile(t, filepath.Join(programs, name+testbed.Exe), "#!/bin/sh\n")
	}
	return programs
}

func begin(t *testing.T, programs string) *run {
	t.Helper()
	r, err := beginRunFrom(programs)
	check(t, err)
	t.Cleanup(r.end)
	return r
}

func wantError(t *testing.T, r *run, phrase string) {
	t.Helper()
	got := ""
	if found := r.verdict().Errors(); len(found) > 0 {
		got = found[0].Detail()
	}
	if !strings.Contains(got, phrase) || phrase == "" && got != "" {
		t.Errorf("the run's error is %q, want %q", got, phrase)
	}
}

func TestAnIncompletePackageIsRefused(t *testing.T) {
	programs := newPackage(t)
	spoil(t, programs+"/kube-credd"+testbed.Exe)
	if _, err := beginRunFrom(programs); err == nil || !strings.Contains(fault.From(err).Report(), "terraform init") {
		t.Errorf("got %v", err)
	}
}

func TestARiskCountsOnceItsWriterHasGone(t *testing.T) {
	r := begin(t, newPackage(t))
	risk := r.dir.Create(rundir.Risk, fault.New(fault.NoDaemon, "killed", ""))
	sys.Lock(risk)
	wantError(t, r, "")
	check(t, risk.Close())
	wantError(t, r, "killed")
}

func TestARunFailsWhenItsRecordIsLost(t *testing.T) {
	programs := newPackage(t)
	r := begin(t, programs)
	testbed.WriteFile(t, filepath.Join(string(r.dir), string(rundir.Failure)+"1"), "")
	wantError(t, r, "could not be saved")

	r = begin(t, programs)
	check(t, r.lock.Close())
	check(t, os.RemoveAll(string(r.dir)))
	wantError(t, r, "has gone")

	r = begin(t, programs)
	check(t, os.RemoveAll(programs))
	wantError(t, r, "has gone")
}

func TestEachCauseIsShownOnceAndOnlyAFew(t *testing.T) {
	r := begin(t, newPackage(t))
	for i := range 3 * (maxReports + 2) {
		r.dir.NoteCall(fmt.Errorf("cause %d", i/3))
	}
	wantError(t, r, "cause 3\n\nkube-cred: cause 4\n\nAnd 2 more.")
}

func TestOnlyAKilledRunsDirectoryIsRemoved(t *testing.T) {
	programs := newPackage(t)
	killed, running, starting := begin(t, programs), begin(t, programs), begin(t, programs)
	for _, r := range []*run{killed, running} {
		check(t, os.Chtimes(string(r.dir), time.Time{}, time.Now().Add(-time.Hour)))
	}
	check(t, killed.lock.Close())
	check(t, starting.lock.Close())
	begin(t, programs)
	for r, kept := range map[*run]bool{killed: false, running: true, starting: true} {
		if _, err := os.Stat(r.dir.Command()); (err == nil) != kept {
			t.Errorf("a directory that should stay (%t) gave %v", kept, err)
		}
	}
}

func TestRunsThatBeginTogetherShareAGateway(t *testing.T) {
	programs := newPackage(t)
	testbed.WriteFile(t, filepath.Join(os.Getenv("KUBE_CRED_GATEWAY_DIR"), choiceFile), `{"port":80,"ca":"damaged`+strings.Repeat(" ", 4096))
	runs := make([]*run, 8)
	var beginning sync.WaitGroup
	for i := range runs {
		beginning.Go(func() { runs[i] = begin(t, programs) })
	}
	beginning.Wait()
	for _, r := range runs {
		if first := runs[0].gateway; r.gateway.port != first.port || r.gateway.ca != first.ca || r.gateway.port < firstPort {
			t.Errorf("ports %d and %d, same CA: %t", first.port, r.gateway.port, r.gateway.ca == first.ca)
		}
	}
}

func TestAPortThatAnotherHasTakenIsGivenUp(t *testing.T) {
	programs := newPackage(t)
	first := begin(t, programs)
	first.end()
	listener, err := net.Listen("tcp", gatewayAddress(first.gateway.port))
	check(t, err)
	defer listener.Close()
	second := begin(t, programs)
	if second.gateway.port == first.gateway.port || second.gateway.ca != first.gateway.ca {
		t.Errorf("port %d after %d, same CA: %t", second.gateway.port, first.gateway.port, second.gateway.ca == first.gateway.ca)
	}
}

func TestANewPortIsNotOneThatAnUnrelatedRunHasChosen(t *testing.T) {
	unrelated := begin(t, newPackage(t)).gateway.port
	next := unrelated
	port, reservation, err := choosePort(0, func() (port int) {
		port, next = next, randomPort()
		return port
	})
	check(t, err)
	if check(t, reservation.Close()); port == unrelated {
		t.Errorf("both have %d", port)
	}
}
