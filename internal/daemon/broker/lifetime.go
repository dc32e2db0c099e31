package broker

import (
	"cmp"
	"errors"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const (
	maxMargin = time.Minute
	// minRefresh leaves a credential some life once that is cut to whole seconds.
	minRefresh = 1200 * time.Millisecond
	// outageGrace is how long something that was read, not issued, is served stale.
	outageGrace = time.Hour
	// staleLife is what a stale credential reports, so that clients soon ask again.
	staleLife = 30 * time.Second
	// unrepeatableLife applies to such a login if it states no end.
	unrepeatableLife = 365 * 24 * time.Hour
)

// errNoNewer says that an expired stored credential is no fault of the login's.
var errNoNewer = errors.New("its source has no newer one")

// minusMargin takes off a tenth of the life, at most a minute. Zero stays zero.
func minusMargin(end, now time.Time) time.Time {
	if end.IsZero() {
		return end
	}
	return end.Round(0).Add(-min(max(end.Sub(now)/10, 0), maxMargin))
}

// earliest passes over zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func credentialItem(c kube.Credential, login sources.Login, refresh time.Duration, now time.Time) (cache.Item[result], error) {
	claims := c.Claims()
	c.Subject = cmp.Or(c.Subject, claims.Subject)
	for name, value := range claims.References {
		c.References = c.References.With(name, value)
	}
	ownEnd := earliest(c.Expires, claims.End)
	c.Expires = ownEnd

	item := cache.Item[result]{Value: result{Credential: &c}, Expires: minusMargin(earliest(ownEnd, login.Expires), now)}
	if c.Stored || ownEnd.IsZero() {
		item.Expires = earliest(item.Expires, now.Add(max(refresh, minRefresh)))
	}
	if c.Stored {
		item.Grace = earliest(now.Add(refresh+outageGrace), minusMargin(ownEnd, now)).Truncate(time.Second)
	}
	// An ExecCredential counts whole seconds, and must not be expired as printed.
	if item.Expires = item.Expires.Truncate(time.Second); !item.Expires.After(now) {
		end := earliest(ownEnd, login.Expires)
		expired := "the credential expired at " + earliest(end, now).UTC().Format(time.RFC3339)
		if c.Stored && end.Equal(ownEnd) {
			return item, fault.Wrap(fault.LoginRequired, errNoNewer, expired, "replace the stored credential; if it is new, check this machine's clock")
		}
		return item, fault.New(fault.LoginRequired, expired, "log in again; if the credential is new, check this machine's clock")
	}
	return item, nil
}

func loginItem(login sources.Login, refresh time.Duration, now time.Time) cache.Item[result] {
	item := cache.Item[result]{Value: result{Login: &login}, Expires: minusMargin(login.Expires, now), Unrepeatable: login.Unrepeatable}
	switch {
	case !login.Expires.IsZero() && login.Unrepeatable:
		item.Grace = login.Expires.Round(0) // renewing it is tried until the last moment
	case login.Expires.Sub(now) > 2*minRefresh: // in its last second it could issue only what is expired as printed
		item.Expires = earliest(item.Expires, login.Expires.Round(0).Add(-minRefresh))
	case !login.Expires.IsZero():
	case login.Unrepeatable:
		item.Expires = now.Add(unrepeatableLife).Round(0)
	default:
		item.Expires = now.Add(refresh).Round(0)
		item.Grace = item.Expires.Add(outageGrace)
	}
	return item
}

// answerItem gives a helper's answer no grace period. The helper then runs again
// only while a caller waits, whose terminal it may need.
func answerItem(answer sources.Login, refresh time.Duration, now time.Time) cache.Item[result] {
	item := loginItem(answer, refresh, now)
	item.Grace = time.Time{}
	return item
}

func endpointItem(endpoint kube.Endpoint, refresh time.Duration, now time.Time) cache.Item[result] {
	expires := now.Add(refresh).Round(0)
	return cache.Item[result]{Value: result{Endpoint: &endpoint}, Expires: expires, Grace: expires.Add(outageGrace)}
}

// reportedExpiry is when a client must ask again.
func reportedExpiry(item cache.Item[result], refresh time.Duration, now time.Time) time.Time {
	if now.Before(item.Expires) || item.Grace.IsZero() {
		return item.Expires
	}
	return earliest(item.Grace, now.Add(min(refresh, staleLife)).Truncate(time.Second))
}
