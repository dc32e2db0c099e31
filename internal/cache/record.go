package cache

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"slices"
	"time"
)

// A record is a clear header, then the item's JSON under AES-256-GCM with the
// name and header as associated data. The header is the format's version, a
// flag byte and the end of the record's use in Unix seconds: what a daemon
// needs in order to prune records that it cannot open.
const (
	recordVersion    = 1
	flagUnrepeatable = 1
	headerSize       = 10
	maxRecordSize    = 8 << 20
)

type header struct {
	end          time.Time
	unrepeatable bool
}

func parseHeader(record []byte) (header, bool) {
	if len(record) < headerSize || record[0] != recordVersion {
		return header{}, false
	}
	return header{end: time.Unix(int64(binary.BigEndian.Uint64(record[2:])), 0), unrepeatable: record[1]&flagUnrepeatable != 0}, true
}

func seal(key Key, h header, plain []byte) []byte {
	record := []byte{recordVersion, 0}
	if h.unrepeatable {
		record[1] = flagUnrepeatable
	}
	record = binary.BigEndian.AppendUint64(record, uint64(h.end.Unix()+1))
	return aead(key).Seal(record, nil, plain, slices.Concat(key.Name[:], record))
}

func unseal(key Key, record []byte) ([]byte, bool) {
	if _, ok := parseHeader(record); !ok || len(record) > maxRecordSize {
		return nil, false
	}
	plain, err := aead(key).Open(nil, nil, record[headerSize:], slices.Concat(key.Name[:], record[:headerSize]))
	return plain, err == nil
}

// aead cannot fail: the key's size is fixed by its type.
func aead(key Key) cipher.AEAD {
	block, _ := aes.NewCipher(key.Seal[:])
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	return gcm
}
