package sys

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFileThatCouldChangeWithinItsTimestampIsNotTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock starts on a whole second
		coarse := Stamp{changed: time.Now().UnixNano()}
		fine := Stamp{changed: coarse.changed + 1}
		for _, step := range []struct {
			sleep        time.Duration
			fine, coarse bool
		}{{10 * time.Millisecond, false, false}, {time.Second, true, false}, {time.Second, true, true}} {
			if time.Sleep(step.sleep); fine.Settled() != step.fine || coarse.Settled() != step.coarse {
				t.Errorf("at %v: fine %v, coarse %v", time.Now(), fine.Settled(), coarse.Settled())
			}
		}
	})
}
