package testbed

import "testing"

func TestAFreePortIsReservedBeforeItsServerStarts(t *testing.T) {
	port := FreePort(t)
	portsGiven.Add(-1) // as in another process that has come to the same count
	if FreePort(t) == port {
		t.Errorf("%d was given twice", port)
	}
}
