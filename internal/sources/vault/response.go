package vault

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// response is a successful answer from Vault.
type response struct {
	api.Secret
	Auth *grant `json:"auth"`
}

// grant adds the use limit, which [api.SecretAuth] drops.
type grant struct {
	api.SecretAuth
	NumUses int `json:"num_uses"`
}

// text returns a field of the data, or "" if it is not a string.
func (r *response) text(name string) string {
	value, _ := r.Data[name].(string)
	return value
}

// number returns a field of the data, or 0 if it is not a whole number.
func (r *response) number(name string) int {
	value, _ := r.Data[name].(json.Number)
	whole, _ := value.Int64()
	return int(whole)
}

// after returns when a lifetime ends, or zero for Vault's 0, which is no end.
// start must precede the request, so that a slow reply cannot overstate it.
func after(start time.Time, seconds int) time.Time {
	if seconds <= 0 {
		return time.Time{}
	}
	return start.Add(time.Duration(seconds) * time.Second)
}

// ttlField formats --ttl for Vault, which takes "" as the role's default.
func ttlField(ttl time.Duration) string {
	if ttl == 0 {
		return ""
	}
	return fmt.Sprintf("%ds", ttl/time.Second)
}

func (v *connection) parse(path string, r reply) (*response, error) {
	secret, decoder := &response{}, json.NewDecoder(bytes.NewReader(r.body))
	decoder.UseNumber()
	isSecret := decoder.Decode(secret) == nil && (secret.RequestID != "" || secret.Data != nil || secret.Auth != nil || secret.WrapInfo != nil)
	switch {
	case len(r.body) > maxReply:
		return nil, fault.New(fault.Other, fmt.Sprintf("Vault's reply for %s is larger than %d MiB", path, maxReply>>20), "keep the credential in a secret of its own")
	case r.status == http.StatusBadRequest && bytes.HasPrefix(r.body, []byte("Client sent an HTTP request to an HTTPS server")):
		return nil, usage(fmt.Sprintf("Vault at %s serves only HTTPS", v.address), "start its address with https://")
	case r.status >= http.StatusBadRequest:
		return nil, v.newRefusal(path, r, isSecret) // a deleted version's 404 has its metadata
	case r.status >= http.StatusMultipleChoices:
		return nil, fault.New(fault.Unavailable, fmt.Sprintf("Vault at %s redirected the request for %s", v.address, path),
			"give the active node's address: one redirect is followed, unless that is disabled, and never from HTTPS to HTTP")
	case !isSecret:
		return nil, fault.New(fault.Unavailable, fmt.Sprintf("the reply from %s is not Vault's", v.address), "check the address, and any proxy or login page before it")
	case secret.WrapInfo != nil:
		return nil, fault.New(fault.Refused, "Vault wrapped its reply for "+path, "remove the X-Vault-Wrap-TTL header that a proxy adds")
	}
	v.requestID = secret.RequestID
	return secret, nil
}
