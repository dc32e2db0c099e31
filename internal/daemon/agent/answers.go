package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/target"
)

const (
	// A job's unanswered calls are logged up to this often in a minute, and up to this length.
	unansweredPerMinute = 60
	maxLoggedEntry      = 8 << 10
)

// resolve finds the target of that name, or else the one that answers the call.
// Either must allow the peer.
func (s *sidecar) resolve(x *exchange) (*resolvedTarget, error) {
	ref, err := target.ParseRef(x.Args)
	if err != nil {
		return nil, err
	}
	if ref.Name != "" && len(ref.Settings) > 0 {
		return nil, fault.New(fault.Refused, "a sidecar accepts no added settings", "set them in the sidecar's config")
	}
	call, err := target.ParseCall(ref)
	if err != nil {
		return nil, onlyNamedTargets(": " + err.Error())
	}
	name, err := s.nameFor(x.peer, ref, call)
	if name != ref.Name || ref.Name == "" {
		x.asked = cmp.Or(call.Entry, ref.Source)
		x.asked = strings.ToValidUTF8(x.asked[:min(len(x.asked), maxLoggedEntry)], "")
	}
	if err != nil {
		return nil, err
	}
	r, err := s.resolveName(x.peer, name)
	if err == nil {
		r.ref, r.inline = ref, call.Target
	}
	return r, err
}

// nameFor returns the name that was asked for, unless another target stands in.
func (s *sidecar) nameFor(peer ipc.Peer, ref target.Ref, call target.Call) (string, error) {
	defer s.mu.Unlock()
	s.lock()
	own := s.targets[ref.Name]
	if own != nil && s.allows(peer, own.target) {
		return ref.Name, nil
	}
	switch names := slices.DeleteFunc(slices.Clone(s.answering[call.Key]), func(name string) bool { return !s.allows(peer, s.targets[name].target) }); {
	case len(names) == 1:
		return names[0], nil
	case len(names) > 1:
		s.logUnanswered("several targets answer a call", peer, call, "targets", strings.Join(names, ", "))
		return ref.Name, fault.New(fault.Refused, fmt.Sprintf("uid %d may use several targets that answer this call: %s", peer.UID, strings.Join(names, ", ")),
			"in the sidecar's config, let only one of them allow this uid; or ask for one by name")
	}
	s.logUnanswered("no target answers a call", peer, call, "hint", "to serve it, add the entry to the `answers` of a target that allows the uid")
	if ref.Name == "" {
		return "", onlyNamedTargets("")
	}
	return ref.Name, nil // which is refused by name
}

func (s *sidecar) logUnanswered(message string, peer ipc.Peer, call target.Call, key, value string) {
	if s.rateLimits.spend(rateLimit{uid: peer.UID, perMinute: unansweredPerMinute}) > 0 {
		return
	}
	entry := call.Entry
	if entry == "" || len(entry) > maxLoggedEntry {
		entry = "(not shown: copy it from the exec block's args)"
	}
	s.log.Warn(message, "uid", peer.UID, "entry", entry, key, value)
}

func onlyNamedTargets(why string) error {
	return fault.New(fault.Refused, "a sidecar serves only named targets, and none that you may use answers this call"+why,
		"list it under a target's `answers` in the sidecar's config, as the sidecar's log shows; or use `kube-cred get NAME`")
}
