package artifact

import (
	"bytes"
	"cmp"
	"path"
	"strings"
	"unicode/utf8"
)

const (
	zipType  = "application/zip"
	oleType  = "application/x-ole-storage"
	oggType  = "audio/ogg"
	mp4Type  = "video/mp4"
	mkvType  = "video/x-matroska"
	ooxml    = "application/vnd.openxmlformats-officedocument."
	opendoc  = "application/vnd.oasis.opendocument."
	textType = "text/plain"
)

// signatures are tried in order. A '?' stands for any byte.
var signatures = [...]struct{ magic, media string }{
	{"\x89PNG\r\n\x1a\n", "image/png"},
	{"\xff\xd8\xff", "image/jpeg"},
	{"GIF87a", "image/gif"},
	{"GIF89a", "image/gif"},
	{"RIFF????WEBP", "image/webp"},
	{"BM????\x00\x00\x00\x00", "image/bmp"},
	{"II*\x00", "image/tiff"},
	{"MM\x00*", "image/tiff"},
	{"????ftypavif", "image/avif"},
	{"????ftypheic", "image/heic"},
	{"RIFF????WAVE", "audio/wav"},
	{"ID3?\x00", "audio/mpeg"},
	{"fLaC", "audio/flac"},
	{"OggS\x00", oggType},
	{"????ftypM4A ", "audio/mp4"},
	{"????ftypqt  ", "video/quicktime"},
	{"\x00???ftyp", mp4Type},
	{"RIFF????AVI ", "video/x-msvideo"},
	{"\x1a\x45\xdf\xa3", mkvType},
	{"%PDF-", "application/pdf"},
	{"PK\x03\x04", zipType},
	{"PK\x05\x06", zipType},
	{"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", oleType},
	{"\x1f\x8b", "application/gzip"},
	{"BZh?1AY&SY", "application/x-bzip2"},
	{"\xfd7zXZ\x00", "application/x-xz"},
	{"\x28\xb5\x2f\xfd", "application/zstd"},
	{"7z\xbc\xaf\x27\x1c", "application/x-7z-compressed"},
	{"\x00asm", "application/wasm"},
	{"SQLite format 3\x00", "application/vnd.sqlite3"},
}

// extensions gives, with each type, the container whose signature it carries.
var extensions = [...]struct{ names, media, container string }{
	{".png", "image/png", ""},
	{".jpg .jpeg", "image/jpeg", ""},
	{".gif", "image/gif", ""},
	{".webp", "image/webp", ""},
	{".bmp", "image/bmp", ""},
	{".tif .tiff", "image/tiff", ""},
	{".avif", "image/avif", mp4Type},
	{".heic", "image/heic", mp4Type},
	{".ico", "image/vnd.microsoft.icon", ""},
	{".svg", "image/svg+xml", ""},
	{".wav", "audio/wav", ""},
	{".mp3", "audio/mpeg", ""},
	{".flac", "audio/flac", ""},
	{".aac", "audio/aac", ""},
	{".ogg .oga .opus", oggType, ""},
	{".m4a", "audio/mp4", mp4Type},
	{".mp4 .m4v", mp4Type, ""},
	{".mov", "video/quicktime", mp4Type},
	{".avi", "video/x-msvideo", ""},
	{".mkv", mkvType, ""},
	{".webm", "video/webm", mkvType},
	{".ogv", "video/ogg", oggType},
	{".pdf", "application/pdf", ""},
	{".docx", ooxml + "wordprocessingml.document", zipType},
	{".xlsx", ooxml + "spreadsheetml.sheet", zipType},
	{".pptx", ooxml + "presentationml.presentation", zipType},
	{".odt", opendoc + "text", zipType},
	{".ods", opendoc + "spreadsheet", zipType},
	{".odp", opendoc + "presentation", zipType},
	{".doc", "application/msword", oleType},
	{".xls", "application/vnd.ms-excel", oleType},
	{".ppt", "application/vnd.ms-powerpoint", oleType},
	{".rtf", "application/rtf", ""},
	{".epub", "application/epub+zip", zipType},
	{".jar", "application/java-archive", zipType},
	{".zip", zipType, ""},
	{".tar", "application/x-tar", ""},
	{".gz .tgz", "application/gzip", ""},
	{".bz2", "application/x-bzip2", ""},
	{".xz", "application/x-xz", ""},
	{".zst", "application/zstd", ""},
	{".7z", "application/x-7z-compressed", ""},
	{".parquet", "application/vnd.apache.parquet", ""},
	{".txt .log", textType, ""},
	{".md .markdown", "text/markdown", ""},
	{".html .htm", "text/html", ""},
	{".css", "text/css", ""},
	{".js .mjs .cjs", "text/javascript", ""},
	{".csv", "text/csv", ""},
	{".tsv", "text/tab-separated-values", ""},
	{".diff .patch", "text/x-diff", ""},
	{".json", "application/json", ""},
	{".jsonl .ndjson", "application/x-ndjson", ""},
	{".ipynb", "application/x-ipynb+json", ""},
	{".xml", "application/xml", ""},
	{".yaml .yml", "application/yaml", ""},
	{".toml", "application/toml", ""},
}

// MediaType names a file's type from its name and its first bytes, of which 512
// are enough. A signature in the bytes outranks the name, except that the name
// tells apart the formats that share a container, such as ZIP.
func MediaType(name string, head []byte) string {
	named, container := byExtension(name)
	if signed := bySignature(head); signed != "" && signed != container {
		return signed
	}
	if named == "" && isText(head) {
		return textType
	}
	return cmp.Or(named, "application/octet-stream")
}

func byExtension(name string) (media, container string) {
	ext := strings.ToLower(path.Ext(name))
	for _, e := range &extensions {
		for known := range strings.SplitSeq(e.names, " ") {
			if known == ext {
				return e.media, e.container
			}
		}
	}
	return "", ""
}

func bySignature(head []byte) string {
	for _, s := range &signatures {
		if hasMagic(head, s.magic) {
			return s.media
		}
	}
	const tarMagicAt = 257
	if len(head) > tarMagicAt && head[tarMagicAt-1] == 0 && hasMagic(head[tarMagicAt:], "ustar") {
		return "application/x-tar"
	}
	return ""
}

func hasMagic(head []byte, magic string) bool {
	for i := range len(magic) {
		if i == len(head) || (magic[i] != '?' && magic[i] != head[i]) {
			return false
		}
	}
	return true
}

// isText allows head to end in the middle of a character.
func isText(head []byte) bool {
	if bytes.IndexByte(head, 0) >= 0 {
		return false
	}
	for utf8.FullRune(head) {
		r, n := utf8.DecodeRune(head)
		if r == utf8.RuneError && n == 1 {
			return false
		}
		head = head[n:]
	}
	return true
}
