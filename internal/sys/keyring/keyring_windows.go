package keyring

import "github.com/kube-cred/kube-cred/internal/sys/caller"

// sessionAddress is Credential Manager, of which a user has one.
func sessionAddress(*caller.Caller) Address { return Address{bus: "Credential Manager"} }

// ask needs no process: Credential Manager reads no variables, and never waits for a person.
func ask(_ Address, create bool) (key Key, err error) {
	if err := readOrCreate(&key, create); err != nil {
		return Key{}, err
	}
	return key, nil
}

func checkUnlocked() error { return nil }
