package keyring

import (
	"errors"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestCredentialManagerKeepsOneKey(t *testing.T) {
	if _, err := new(Keys).Get(AddressOf(caller.New([]string{"kube_cred_keyring=0"}, `C:\`)), true); !errors.Is(err, ErrNone) {
		t.Errorf("when it is turned off: %v", err)
	}
	testbed.NeedThrowawayAccount(t)
	address := AddressOf(caller.New(nil, `C:\`))
	made, err := new(Keys).Get(address, true)
	if again, _ := new(Keys).Get(address, false); err != nil || made == (Key{}) || again != made {
		t.Errorf("no key was made, or it was not kept: %v", err)
	}
}
