// Package textfile decodes the files that people write and other tools save.
package textfile

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's bytes as UTF-8 without a byte order mark.
func Decode(saved []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return text, err
}
