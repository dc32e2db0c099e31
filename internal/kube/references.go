package kube

import "maps"

// References are the names by which other logs know a credential, such as a
// lease's id. A source chooses the keys, in camelCase, and they go into the
// audit log as they are. None may be a secret.
type References map[string]string

// maxReference keeps a server's or a token's text from swelling the audit log.
const maxReference = 512

// With returns a copy that also has this one, unless it is empty or overlong.
func (r References) With(name, value string) References {
	if value == "" || len(value) > maxReference {
		return r
	}
	all := References{name: value}
	maps.Copy(all, r)
	return all
}
