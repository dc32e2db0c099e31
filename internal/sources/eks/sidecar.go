package eks

import (
	"fmt"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
)

// maxSessionPrefix leaves room for any uid in the 64 characters that STS allows.
const maxSessionPrefix = 64 - len("-uid-4294967295")

// ForUID gives the uid a role session of its own, whose name the cluster logs.
func (s *source) ForUID(uid uint32) (sources.Source, error) {
	name := s.flagRole().SessionName
	switch {
	case s.role.ARN == "":
		return nil, fault.New(fault.Usage, "per-uid needs role-arn, to give each uid a session of that role", "add role-arn, or remove per-uid")
	case len(name) > maxSessionPrefix:
		return nil, fault.New(fault.Usage, "session-name leaves no room for the uid", fmt.Sprintf("shorten it to %d characters", maxSessionPrefix))
	}
	own := *s
	own.role.SessionName = fmt.Sprintf("%s-uid-%d", name, uid)
	return &own, nil
}

// references are what CloudTrail and the cluster's audit log record of the keys.
func references(keys awsauth.Keys) kube.References {
	all := kube.References{}.With("awsAccessKeyId", keys.ID)
	if _, session, assumed := strings.Cut(keys.Subject, ":assumed-role/"); assumed {
		all = all.With("awsRoleSessionName", session[strings.LastIndex(session, "/")+1:])
	}
	return all
}
