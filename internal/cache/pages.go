package cache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
)

// bbolt trusts its file. A page that leads back to itself overflows the stack,
// and a wrong count exhausts memory; recover catches neither, so such a file
// would end every daemon that opened it. A checksum could not vouch for the files
// of earlier releases, and trying each file in a child process would double the
// first call. So this is as much of bbolt's format, version 2, as it takes to rule
// such a file out.
const (
	boltMagic   = 0xED0CDAED
	boltVersion = 2

	pageHeaderSize = 16
	elementSize    = 16
	metaSummed     = 56

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	bucketLeaf   = 0x01
)

var errUnsound = errors.New("damaged, or of another format")

// pages walks a file. Its methods panic where an offset leads outside it.
type pages struct {
	file []byte
	size uint64
	// taken has an item for each page, set once something has led to it.
	taken []bool
}

// checkPages accepts a file whose pages form one ordered tree, apart from the
// free ones. The records' seals take care of their contents.
func checkPages(file []byte) error {
	if recovering(func() error { walkFile(file[:len(file):len(file)]); return nil }) != nil {
		return errUnsound
	}
	return nil
}

func walkFile(file []byte) {
	meta := validMeta(file)
	size := u32(meta[8:])
	require(size >= 1024)
	if second := validMeta(file[size:]); u64(second[48:]) > u64(meta[48:]) { // the later transaction
		meta = second
	}
	count := u64(meta[40:])
	require(u32(meta[8:]) == size && count <= maxFileSize/size)
	p := pages{file: file, size: size, taken: make([]bool, count)}
	p.take(0)
	p.take(1)

	free := p.page(u64(meta[32:]))
	require(u16(free[8:]) == freelistPage && u16(free[10:]) != 0xFFFF) // which marks a list too long for maxFileSize
	for i := range u16(free[10:]) {
		p.take(u64(free[pageHeaderSize+8*i:]))
	}
	p.walk(p.page(u64(meta[16:])))
}

func validMeta(page []byte) []byte {
	meta := page[pageHeaderSize:]
	sum := fnv.New64a()
	sum.Write(meta[:metaSummed])
	require(u32(meta) == boltMagic && u32(meta[4:]) == boltVersion && u64(meta[metaSummed:]) == sum.Sum64())
	return meta
}

func (p pages) take(id uint64) {
	require(!p.taken[id])
	p.taken[id] = true
}

// page takes a page and those that it overflows into.
func (p pages) page(id uint64) []byte {
	p.take(id)
	page := p.file[id*p.size:]
	require(u64(page) == id)
	overflow := u32(page[12:])
	for i := range overflow {
		p.take(id + 1 + i)
	}
	end := (1 + overflow) * p.size
	return page[:end:end]
}

// walk returns the least and greatest keys under a page.
func (p pages) walk(page []byte) (least, greatest []byte) {
	kind, count := u16(page[8:]), u16(page[10:])
	require(kind == leafPage || kind == branchPage && count > 0)
	for i := range count {
		element := page[pageHeaderSize+elementSize*i:]
		var key, last []byte
		if kind == branchPage {
			key = element[u32(element):][:u32(element[4:])]
			var first []byte
			first, last = p.walk(p.page(u64(element[8:])))
			require(bytes.Equal(first, key))
		} else {
			key = element[u32(element[4:]):][:u32(element[8:])]
			last = key
			value := element[u32(element[4:])+uint64(len(key)):][:u32(element[12:])]
			if u32(element)&bucketLeaf != 0 {
				require(bytes.Equal(key, bucketName))
				p.walkBucket(value[:len(value):len(value)])
			}
		}
		require(bytes.Compare(greatest, key) < 0)
		if greatest = last; i == 0 {
			least = key
		}
	}
	return least, greatest
}

func (p pages) walkBucket(value []byte) {
	if root := u64(value); root != 0 {
		p.walk(p.page(root))
		return
	}
	inline := value[16:]
	require(u16(inline[8:]) == leafPage)
	p.walk(inline)
}

func require(sound bool) {
	if !sound {
		panic(errUnsound)
	}
}

func u16(b []byte) uint64 { return uint64(binary.NativeEndian.Uint16(b)) }
func u32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }
