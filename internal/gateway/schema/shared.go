package schema

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"weak"
)

// Schema is what a gateway's plans see. It does not change.
type Schema struct {
	// Snapshot stays in force after the cluster appears. It may be nil.
	Snapshot *Snapshot
	// CRDs are the declared ones and then the snapshot's. They win over the cluster's.
	CRDs CRDs
	// Declared are the kinds of CRDs.
	Declared []Kind
}

// inUse finds, by their content, the schemas that some gateway still has.
var inUse struct {
	sync.Mutex
	schemas map[[32]byte]weak.Pointer[Schema]
}

// Shared returns one schema for all callers who bring the same content, so that
// memory does not grow with their number.
func Shared(snapshot *Snapshot, crds CRDs) *Schema {
	hash := sha256.New()
	if snapshot != nil {
		fmt.Fprintln(hash, snapshot.id)
	}
	for _, crd := range crds {
		fmt.Fprintf(hash, "%q", crd.file)
		_ = json.NewEncoder(hash).Encode(crd) // it was decoded from JSON
	}
	key := [32]byte(hash.Sum(nil))

	inUse.Lock()
	defer inUse.Unlock()
	if known := inUse.schemas[key].Value(); known != nil {
		return known
	}
	if snapshot != nil {
		crds = crds.Over(snapshot.CRDs)
	}
	s := &Schema{Snapshot: snapshot, CRDs: crds, Declared: crds.Kinds()}
	if inUse.schemas == nil {
		inUse.schemas = map[[32]byte]weak.Pointer[Schema]{}
	}
	maps.DeleteFunc(inUse.schemas, func(_ [32]byte, other weak.Pointer[Schema]) bool { return other.Value() == nil })
	inUse.schemas[key] = weak.Make(s)
	return s
}
