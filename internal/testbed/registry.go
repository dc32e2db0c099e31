package testbed

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// RegistrySource is our provider's address under [Terraform.UseRegistry]. Its host is never looked up.
const RegistrySource = "registry.test/kube-cred/kubecred"

const publicKeyFile = "signing-key.asc"

var providerRelease = Shared[string]{Start: func(tb testing.TB) string {
	tb.Helper()
	dir, name := SharedDir(tb), providerProgram+"_1.0.0_"
	zipped := zipPrograms(tb, map[string]string{providerProgram + "_v1.0.0": providerProgram, "kube-cred": "kube-cred", "kube-credd": "kube-credd"})
	sums := fmt.Sprintf("%x  %s\n", sha256.Sum256(zipped), name+platform+".zip")
	signature, publicKey := SignWithNewKey(tb, sums)
	for file, content := range map[string]string{
		name + platform + ".zip": string(zipped), name + "SHA256SUMS": sums, name + "SHA256SUMS.sig": signature, publicKeyFile: publicKey,
		name + "manifest.json": ReadFile(tb, filepath.Join(Root(), "cmd", providerProgram, "manifest.json")),
	} {
		WriteFile(tb, filepath.Join(dir, file), content)
	}
	return dir
}}

// ProviderRelease returns a directory with the files that a registry takes: those
// of `make dist` in $KUBE_CRED_TEST_DIST, or else like ones for this platform alone.
func ProviderRelease(tb testing.TB) string {
	tb.Helper()
	if dist := os.Getenv("KUBE_CRED_TEST_DIST"); dist != "" {
		return filepath.Join(dist, "provider")
	}
	return providerRelease.Get(tb)
}

// zipPrograms takes them from [Bin], and spends no time on compressing.
func zipPrograms(tb testing.TB, names map[string]string) []byte {
	tb.Helper()
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for name, program := range names {
		header := &zip.FileHeader{Name: name}
		header.SetMode(0o755)
		file, err := archive.CreateHeader(header)
		check(tb, err)
		_, err = file.Write([]byte(ReadFile(tb, filepath.Join(plainBin(tb), program))))
		check(tb, err)
	}
	check(tb, archive.Close())
	return zipped.Bytes()
}

// SignWithNewKey returns a detached OpenPGP signature, and the armored public key.
func SignWithNewKey(tb testing.TB, text string) (signature, publicKey string) {
	tb.Helper()
	key, err := openpgp.NewEntity("kube-cred test", "", "", &packet.Config{RSABits: 2048})
	check(tb, err)
	var signed, public strings.Builder
	check(tb, openpgp.DetachSign(&signed, key, strings.NewReader(text), nil))
	armored, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	check(tb, err)
	check(tb, key.Serialize(armored))
	check(tb, armored.Close())
	return signed.String(), public.String()
}

// Registry serves a release by Terraform's provider registry protocol.
type Registry struct {
	URL string
	// KeyID is that of the key which it says has signed the release.
	KeyID string
}

// StartRegistry vouches for the release's own key, unless it is given another.
func StartRegistry(tb testing.TB, release, publicKey string) Registry {
	tb.Helper()
	found, _ := filepath.Glob(filepath.Join(release, "*_SHA256SUMS"))
	if len(found) != 1 {
		tb.Fatalf("%s has %d files of checksums, want one", release, len(found))
	}
	name := strings.TrimSuffix(filepath.Base(found[0]), "SHA256SUMS")
	version, archive := strings.Split(name, "_")[1], name+platform+".zip"
	if publicKey == "" {
		publicKey = ReadFile(tb, filepath.Join(release, publicKeyFile))
	}
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(publicKey))
	check(tb, err)
	var manifest struct {
		Metadata struct {
			Protocols json.RawMessage `json:"protocol_versions"`
		}
	}
	check(tb, json.Unmarshal([]byte(ReadFile(tb, filepath.Join(release, name+"manifest.json"))), &manifest))

	mux := http.NewServeMux()
	mux.Handle("GET /files/", http.StripPrefix("/files/", http.FileServer(http.Dir(release))))
	answer := func(path, body string) {
		mux.HandleFunc("GET /v1/providers/kube-cred/kubecred/"+path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) })
	}
	protocols, keyID := manifest.Metadata.Protocols, keys[0].PrimaryKey.KeyIdString()
	answer("versions", fmt.Sprintf(`{"versions":[{"version":%q,"protocols":%s,"platforms":[{"os":%q,"arch":%q}]}]}`, version, protocols, runtime.GOOS, runtime.GOARCH))
	answer(version+"/download/"+runtime.GOOS+"/"+runtime.GOARCH, fmt.Sprintf(
		`{"protocols":%s,"os":%q,"arch":%q,"filename":%q,"download_url":"/files/%[4]s","shasums_url":"/files/%sSHA256SUMS","shasums_signature_url":"/files/%[5]sSHA256SUMS.sig",
"shasum":"%x","signing_keys":{"gpg_public_keys":[{"key_id":%q,"ascii_armor":%q}]}}`,
		protocols, runtime.GOOS, runtime.GOARCH, archive, name, sha256.Sum256([]byte(ReadFile(tb, filepath.Join(release, archive)))), keyID, publicKey))
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	return Registry{server.URL, keyID}
}

// UseRegistry has [RegistrySource] installed from there, and every other provider from disk as before.
func (tf *Terraform) UseRegistry(registry Registry) {
	tf.User.tb.Helper()
	WriteFile(tf.User.tb, tf.User.Getenv("TF_CLI_CONFIG_FILE"), fmt.Sprintf(`host "registry.test" {
  services = { "providers.v1" = "%s/v1/providers/" }
}
provider_installation {
  filesystem_mirror { path = %q }
  direct { include = [%q] }
}
`, registry.URL, tf.mirror, RegistrySource))
}
