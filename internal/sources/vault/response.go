package vault

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/hashicorp/vault/api"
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
