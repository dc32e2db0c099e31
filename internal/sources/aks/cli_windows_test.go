package aks

import (
	"testing"
	"time"
)

func TestTheEndOfATokenFromAnyRelease(t *testing.T) {
	for printed, want := range map[string]time.Time{
		`{"accessToken":"a","expires_on":4102444800,"expiresOn":"2001-01-01 00:00:00.000000"}`: time.Unix(4102444800, 0),
		`{"accessToken":"a","expiresOn":"2100-01-02 03:04:05.000000"}`:                         time.Date(2100, 1, 2, 3, 4, 5, 0, time.Local),
		`{"expires_on":4102444800}`: {}, `{"accessToken":"a"}`: {}, "Welcome": {},
	} {
		if token, err := parseCLIToken([]byte(printed)); !token.ExpiresOn.Equal(want) || (err != nil) != want.IsZero() {
			t.Errorf("%s: %v, %v", printed, token.ExpiresOn, err)
		}
	}
}
