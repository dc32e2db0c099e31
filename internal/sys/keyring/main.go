package keyring

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"slices"

	system "github.com/zalando/go-keyring"
)

// The key's entry in the keyring.
const (
	service = "kube-cred"
	account = "logins"
)

type reply struct {
	Key     Key    `json:"key"`
	Problem string `json:"problem,omitempty"`
}

// Main writes the key to its parent's pipe.
func Main(args []string, stdout io.Writer) error {
	var answer reply
	if err := readOrCreate(&answer.Key, slices.Contains(args, "true")); err != nil {
		answer = reply{Problem: err.Error()}
	}
	return json.NewEncoder(stdout).Encode(answer)
}

func readOrCreate(key *Key, create bool) error {
	if err := checkUnlocked(); err != nil {
		return err
	}
	text, err := system.Get(service, account)
	stored, _ := hex.DecodeString(text)
	switch {
	case err != nil && !errors.Is(err, system.ErrNotFound):
		return errors.New("the keyring cannot be read")
	case len(stored) == len(key):
		*key = Key(stored)
		return nil
	case !create:
		return ErrNoKey
	}
	_, _ = rand.Read(key[:]) // it never fails
	if system.Set(service, account, hex.EncodeToString(key[:])) != nil {
		return errors.New("the keyring refuses to store a key")
	}
	return nil
}
