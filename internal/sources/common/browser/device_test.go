package browser

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

func TestPollingForADeviceCode(t *testing.T) {
	outage := fault.New(fault.Unavailable, "down", "")
	for name, row := range map[string]struct {
		answers []error
		took    time.Duration
		code    fault.Code
	}{
		"told to slow down": {[]error{ErrPending, ErrSlowDown, nil}, 20 * time.Second, 0},
		"a short outage":    {[]error{outage, outage, nil}, 15 * time.Second, 0},
		"a long outage":     {[]error{outage}, 20 * time.Second, fault.Unavailable},
		"refused":           {[]error{Refused("access_denied")}, 5 * time.Second, fault.Refused},
		"never confirmed":   {[]error{ErrPending}, 62 * time.Second, fault.LoginRequired},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, polls := time.Now(), 0
			_, err := AwaitDevice(t.Context(), opening(), DeviceCode{Life: 62 * time.Second}, func(context.Context) (int, error) {
				polls++
				return polls, row.answers[min(polls, len(row.answers))-1]
			})
			if time.Since(began) != row.took || (err != nil || row.code != 0) && !fault.Is(err, row.code) {
				t.Errorf("%s: %v after %s", name, err, time.Since(began))
			}
		})
	}
}
