package loginstore

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/keyring"
)

const (
	fileFormat  = 1
	fileSuffix  = ".json"
	maxFileSize = 1 << 20
)

// envelope is a file. What is in the clear lets it be removed without the key.
type envelope struct {
	Format int       `json:"kubeCredLogin"`
	Ends   time.Time `json:"ends"`
	Renews bool      `json:"renews"`
	Target []byte    `json:"target"`
	// Sealed is a [record] under AES-256-GCM, bound to the file's name.
	Sealed []byte `json:"sealed"`
}

func (e envelope) target() (name Name) {
	copy(name[:], e.Target)
	return name
}

// aead cannot fail: the key's size is fixed by its type.
func aead(key keyring.Key) cipher.AEAD {
	block, _ := aes.NewCipher(key[:])
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return gcm
}

func seal(key keyring.Key, name Name, r record) []byte {
	plain, _ := json.Marshal(r) // the login came as JSON
	text, _ := json.Marshal(envelope{fileFormat, r.ends().UTC(), r.Login.Renewal != "", r.Target[:], aead(key).Seal(nil, nil, plain, name[:])})
	return append(text, '\n')
}

// errNoLogin is for a file that is absent, damaged or sealed with a lost key.
var errNoLogin = errors.New("no login is saved")

// open asks the keyring only if there is something to open. Any other error than
// errNoLogin is the keyring's, and keeps a live login from its owner.
func (s *Store) open(name Name, place Place, text []byte) (r record, err error) {
	var e envelope
	if json.Unmarshal(text, &e) != nil || e.Format != fileFormat {
		return r, errNoLogin
	}
	key, err := s.keys.Get(place.keyring, false)
	if errors.Is(err, keyring.ErrNoKey) || err != nil && time.Now().After(e.Ends) {
		return r, errNoLogin
	} else if err != nil {
		return r, err
	}
	plain, err := aead(key).Open(nil, nil, e.Sealed, name[:])
	if err != nil || json.Unmarshal(plain, &r) != nil {
		return record{}, errNoLogin
	}
	r.Target = e.target()
	return r, nil
}

func (p Place) path(name Name) string {
	return filepath.Join(p.dir, hex.EncodeToString(name[:])+fileSuffix)
}

func (p Place) remove(name Name) {
	if p.dir != "" {
		_ = os.Remove(p.path(name)) // there is often none
	}
}

// removeWhere gives a damaged file as an empty envelope.
func (p Place) removeWhere(matches func(Name, envelope) bool) {
	entries, _ := os.ReadDir(p.dir)
	for _, entry := range entries {
		name, err := hex.DecodeString(strings.TrimSuffix(entry.Name(), fileSuffix))
		if err != nil || len(name) != len(Name{}) {
			continue
		}
		var e envelope
		text, _ := os.ReadFile(p.path(Name(name)))
		_ = json.Unmarshal(text, &e)
		if matches(Name(name), e) {
			p.remove(Name(name))
		}
	}
}
