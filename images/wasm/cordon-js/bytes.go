package main

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/hmac"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/grafana/sobek"
	textunicode "golang.org/x/text/encoding/unicode"
)

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New,
	"sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	"sha3-256": func() hash.Hash { return sha3.New256() }, "sha3-512": func() hash.Hash { return sha3.New512() },
}

// byteFunctions trust lib/ to have checked the names of hashes and encodings.
func byteFunctions(vm *sobek.Runtime) functions {
	buffer := func(data []byte, err error) (sobek.ArrayBuffer, error) { return vm.NewArrayBuffer(data), err }
	sum := func(h hash.Hash, data []byte) sobek.ArrayBuffer {
		h.Write(data)
		return vm.NewArrayBuffer(h.Sum(nil))
	}
	return functions{
		"encode": func(text sobek.Value, encoding string) sobek.ArrayBuffer {
			return vm.NewArrayBuffer(encode(text, encoding))
		},
		"decode":  func(data []byte, encoding string) sobek.Value { return decode(vm, data, encoding) },
		"isUTF8":  utf8.Valid,
		"compare": bytes.Compare,
		"index":   bytes.Index,
		"random":  rand.Read,
		"hashes":  func() []string { return slices.Sorted(maps.Keys(hashes)) },
		"hash":    func(name string, data []byte) sobek.ArrayBuffer { return sum(hashes[name](), data) },
		"hmac":    func(name string, key, data []byte) sobek.ArrayBuffer { return sum(hmac.New(hashes[name], key), data) },
		"pbkdf2": func(name string, password, salt []byte, rounds, size int) (sobek.ArrayBuffer, error) {
			return buffer(pbkdf2.Key(hashes[name], string(password), salt, rounds, size))
		},
		"deflate": func(format string, data []byte, level int) (sobek.ArrayBuffer, error) {
			return buffer(deflate(format, data, level))
		},
		"inflate": func(format string, data []byte) (sobek.ArrayBuffer, error) { return buffer(inflate(format, data)) },
	}
}

// encode is as lenient as Node's Buffer.from.
func encode(value sobek.Value, encoding string) (data []byte) {
	switch encoding {
	case "hex":
		data, _ = hex.DecodeString(value.String()) // What precedes a fault counts.
	case "base64", "base64url":
		text, _, _ := strings.Cut(strings.NewReplacer("-", "+", "_", "/", " ", "", "\t", "").Replace(value.String()), "=")
		data, _ = base64.RawStdEncoding.DecodeString(text)
	case "latin1", "ascii", "utf16le":
		text := value.(sobek.String)
		for i := range text.Length() {
			if data = append(data, byte(text.CharAt(i))); encoding == "utf16le" {
				data = append(data, byte(text.CharAt(i)>>8))
			}
		}
	default:
		data = []byte(value.String())
	}
	return data
}

func decode(vm *sobek.Runtime, data []byte, encoding string) sobek.Value {
	var units []uint16
	switch encoding {
	case "hex":
		return vm.ToValue(hex.EncodeToString(data))
	case "base64":
		return vm.ToValue(base64.StdEncoding.EncodeToString(data))
	case "base64url":
		return vm.ToValue(base64.RawURLEncoding.EncodeToString(data))
	case "utf16le":
		for ; len(data) > 1; data = data[2:] {
			units = append(units, uint16(data[0])|uint16(data[1])<<8)
		}
	case "latin1", "ascii":
		for _, b := range data {
			if encoding == "ascii" {
				b &= 0x7f
			}
			units = append(units, uint16(b))
		}
	default:
		if !utf8.Valid(data) {
			data, _ = textunicode.UTF8.NewDecoder().Bytes(data) // It replaces what is invalid.
		}
		return vm.ToValue(string(data))
	}
	return sobek.StringFromUTF16(units)
}

func deflate(format string, data []byte, level int) (_ []byte, err error) {
	var out bytes.Buffer
	var w io.WriteCloser
	switch format {
	case "gzip":
		w, err = gzip.NewWriterLevel(&out, level)
	case "zlib":
		w, err = zlib.NewWriterLevel(&out, level)
	default:
		w, err = flate.NewWriter(&out, level)
	}
	if err != nil {
		return nil, err
	}
	_, err = w.Write(data)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func inflate(format string, data []byte) (_ []byte, err error) {
	var r io.Reader = bytes.NewReader(data)
	switch format {
	case "gzip":
		r, err = gzip.NewReader(r)
	case "zlib":
		r, err = zlib.NewReader(r)
	default:
		r = flate.NewReader(r)
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
