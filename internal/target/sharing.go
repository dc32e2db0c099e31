package target

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// The keys that only a sidecar acts on. They are not flags.
const (
	keyAllowUIDs   = "allow-uids"
	keyAllowGIDs   = "allow-gids"
	keyPerUID      = "per-uid"
	keyForgetLimit = "forget-limit"
)

var sharingKeys = []string{keyAllowUIDs, keyAllowGIDs, keyPerUID, keyForgetLimit, keyAnswers}

// DefaultForgetLimit is the [Sharing.ForgetLimit] of a target that sets none.
const DefaultForgetLimit = 10

// Sharing is how a sidecar shares a target among its jobs.
type Sharing struct {
	UIDs, GIDs IDs
	// PerUID gives each uid a credential of its own.
	PerUID bool
	// ForgetLimit is how often in a minute one job may forget the credential.
	ForgetLimit int
	// Answers has the [Call.Key] of each call that the target stands in for.
	Answers []string
}

// Allows reports whether a job with this uid and these groups may use the target.
func (s *Sharing) Allows(uid uint32, gids []uint32) bool {
	return s.UIDs.contains(uid) || slices.ContainsFunc(gids, s.GIDs.contains)
}

// IDs is a set of uids or gids.
type IDs []IDRange

// IDRange includes both of its ends.
type IDRange struct{ First, Last uint32 }

func (ids IDs) contains(id uint32) bool {
	return slices.ContainsFunc(ids, func(r IDRange) bool { return r.First <= id && id <= r.Last })
}

// ForUID returns the target as one caller of a per-uid target has it.
func (t *Target) ForUID(uid uint32) (*Target, error) {
	source, can := t.Source.(sources.PerUID)
	if !can {
		return nil, fault.New(fault.Usage, t.Spec.Source+" cannot issue a credential for each uid", "remove per-uid, or define a target for each uid")
	}
	own := *t
	var err error
	own.Spec.PerUID, own.Spec.UID = true, uid
	own.Source, err = source.ForUID(uid)
	return &own, err
}

// sharing reads the sharing keys among the members of a target that is otherwise built.
func (c *configFile) sharing(t *Target, members []member) (s Sharing, err error) {
	s.ForgetLimit = DefaultForgetLimit
	for _, m := range members {
		switch m.key.Value {
		case keyAllowUIDs:
			s.UIDs, err = c.ids(m, "`id -u NAME` gives a user's")
		case keyAllowGIDs:
			s.GIDs, err = c.ids(m, "`getent group NAME` gives a group's")
		case keyPerUID:
			s.PerUID, err = c.perUID(t, m)
		case keyForgetLimit:
			s.ForgetLimit, err = c.forgetLimit(m)
		case keyAnswers:
			s.Answers, err = c.answers(m)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

func (c *configFile) ids(m member, lookup string) (IDs, error) {
	values, err := c.scalars(m, true)
	var ids IDs
	for _, value := range values {
		from, to, isRange := strings.Cut(value.Value, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 32)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 32)
		switch {
		case firstErr != nil || lastErr != nil:
			return nil, c.errorAt(value, m.key.Value+" must list numbers or ranges", "write it like [1000, 2000-2999]; "+lookup)
		case first > last:
			return nil, c.errorAt(value, m.key.Value+" has a range that runs backwards", fmt.Sprintf("write %d-%d", last, first))
		}
		ids = append(ids, IDRange{uint32(first), uint32(last)})
	}
	return ids, err
}

func (c *configFile) perUID(t *Target, m member) (bool, error) {
	values, err := c.scalars(m, false)
	if err != nil {
		return false, err
	}
	on, err := strconv.ParseBool(values[0].Value)
	if err != nil {
		return false, c.errorAt(m.key, keyPerUID+" is neither true nor false", "write one of those")
	}
	if on {
		if _, err := t.ForUID(math.MaxUint32); err != nil {
			return false, located(c.at(m.key), err)
		}
	}
	return on, nil
}

func (c *configFile) forgetLimit(m member) (int, error) {
	values, err := c.scalars(m, false)
	if err != nil {
		return 0, err
	}
	limit, err := strconv.ParseUint(values[0].Value, 10, 16)
	if err != nil {
		return 0, c.errorAt(m.key, keyForgetLimit+" is not a number from 0 to 65535", "give how often in a minute a job may forget this target's credential")
	}
	return int(limit), nil
}
