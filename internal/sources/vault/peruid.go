package vault

import "github.com/kube-cred/kube-cred/internal/sources"

// Each request to these engines makes a new credential, and none has a place
// for the uid that would not change the cluster's user.

func (k *kubernetes) ForUID(uint32) (sources.Source, error)    { return k, nil }
func (p *pki) ForUID(uint32) (sources.Source, error)           { return p, nil }
func (o *identityToken) ForUID(uint32) (sources.Source, error) { return o, nil }
