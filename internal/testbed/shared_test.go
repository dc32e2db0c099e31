package testbed

import (
	"testing"
)

func TestSharedStartsOnceThoughAnotherAsksForIt(t *testing.T) {
	starts := 0
	inner := Shared[int]{Start: func(testing.TB) int { starts++; return starts }} //nolint:thelper // it cannot fail
	outer := Shared[int]{Start: inner.Get}
	if inner.Get(t); outer.Get(t) != 1 || inner.Get(t) != 1 {
		t.Errorf("it started %d times", starts)
	}
}
