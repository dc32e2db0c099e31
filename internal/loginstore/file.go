package loginstore

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"encoding/json"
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

// open asks the keyring only if there is something to open.
func (s *Store) open(name Name, place Place, text []byte) (r record, opened bool) {
	var e envelope
	if json.Unmarshal(text, &e) != nil || e.Format != fileFormat {
		return r, false
	}
	key, err := s.keys.Get(place.keyring, false)
	if err != nil {
		return r, false
	}
	plain, err := aead(key).Open(nil, nil, e.Sealed, name[:])
	if err != nil || json.Unmarshal(plain, &r) != nil {
		return record{}, false
	}
	r.Target = e.target()
	return r, true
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
