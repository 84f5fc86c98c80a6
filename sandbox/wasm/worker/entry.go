package worker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"reflect"
	"unsafe"

	"github.com/tetratelabs/wazero"

	"github.com/cordon-run/cordon/sandbox/wasm/internal/link"
)

var errStale = errors.New("the cache has no sound entry")

// An entry is the cache as wazero sees it: the one entry of the module being
// loaded. That is wazero's key, which covers the processor's features, then its
// code, which names its version, and a checksum of both.
type entry struct {
	conn    *link.Conn
	data    []byte
	compile bool
	// asked says that wazero has looked for the entry, and offered that it was given data.
	asked, offered bool
}

// attachEntry sets a field that wazero offers only for a folder, which a worker cannot open.
func attachEntry(cache wazero.CompilationCache, conn *link.Conn) (*entry, error) {
	e := &entry{conn: conn}
	field := reflect.ValueOf(cache).Elem().FieldByName("fileCache")
	if !field.IsValid() || !reflect.TypeOf(e).AssignableTo(field.Type()) {
		return nil, errors.New("it was built with a version of wazero whose cache it does not know")
	}
	reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem().Set(reflect.ValueOf(e))
	return e, nil
}

func (e *entry) Get(key [32]byte) (io.ReadCloser, bool, error) {
	e.asked = true
	rest, ok := bytes.CutPrefix(e.data, key[:])
	if end := len(e.data) - crc32.Size; ok && len(rest) >= crc32.Size && crc32.ChecksumIEEE(e.data[:end]) == binary.BigEndian.Uint32(e.data[end:]) {
		e.offered = true
		return io.NopCloser(bytes.NewReader(e.data[len(key):end])), true, nil
	}
	return nil, false, e.Delete(key)
}

// Delete is wazero's last word before it compiles in place of using an entry.
func (e *entry) Delete([32]byte) error {
	if !e.compile {
		return errStale
	}
	return nil
}

func (e *entry) Add(key [32]byte, code io.Reader) error {
	sum, buf := crc32.NewIEEE(), make([]byte, link.MaxData)
	for from := io.MultiReader(bytes.NewReader(key[:]), code); ; {
		n, err := from.Read(buf)
		if sum.Write(buf[:n]); n == 0 && err == io.EOF {
			return e.conn.Send(&link.Code{Data: sum.Sum(nil)})
		}
		if err := e.conn.Send(&link.Code{Data: buf[:n]}); err != nil {
			return err
		}
	}
}
