package loginstore

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/sys/keyring"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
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

func (e envelope) hasEnded() bool { return e.Format == fileFormat && time.Now().After(e.Ends) }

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

var (
	// errNoLogin is for a file that is absent, damaged or past its end.
	errNoLogin = errors.New("no login is saved")
	// errForeign is for a file that another process may be able to open.
	errForeign = errors.New("its file holds a login of another keyring or release")
)

// open asks the keyring only if there is something to open. Any other error than
// those two is the keyring's, and keeps a live login from its owner.
func (s *Store) open(name Name, place Place, text []byte) (r record, err error) {
	var e envelope
	if err := json.Unmarshal(text, &e); e.Format > fileFormat {
		return r, errForeign
	} else if err != nil || e.Format != fileFormat || e.hasEnded() {
		return r, errNoLogin
	}
	key, err := s.keys.Get(place.keyring, false)
	if errors.Is(err, keyring.ErrNoKey) {
		return r, errForeign
	} else if err != nil {
		return r, err
	}
	plain, err := aead(key).Open(nil, nil, e.Sealed, name[:])
	if err != nil || json.Unmarshal(plain, &r) != nil {
		return record{}, errForeign
	}
	r.Target = e.target()
	return r, nil
}

func (p Place) path(name Name) string {
	return filepath.Join(p.dir, hex.EncodeToString(name[:])+fileSuffix)
}

// savedFile is a login's file as this process last read or wrote it, or zero.
type savedFile struct {
	place Place
	text  []byte
}

// remove reports whether it removed the file. One that has changed is a newer
// login's, and stays.
func (f savedFile) remove(name Name) bool {
	if f.text == nil {
		return false
	}
	current, _ := os.ReadFile(f.place.path(name))
	return bytes.Equal(current, f.text) && userfile.Remove(f.place.path(name)) == nil
}

// removeWhere gives a file that cannot be read as an envelope of no format.
func (p Place) removeWhere(matches func(Name, envelope) bool) {
	entries, _ := os.ReadDir(p.dir)
	for _, entry := range entries {
		name, err := hex.DecodeString(strings.TrimSuffix(entry.Name(), fileSuffix))
		if err != nil || len(name) != len(Name{}) {
			continue
		}
		var e envelope
		text, _ := os.ReadFile(p.path(Name(name)))
		if json.Unmarshal(text, &e) != nil {
			e = envelope{}
		}
		if matches(Name(name), e) {
			_ = userfile.Remove(p.path(Name(name)))
		}
	}
}
