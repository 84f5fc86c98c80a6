package unpack_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-run/cordon/images/internal/unpack"
	"github.com/cordon-run/cordon/images/oci/ocitest"
)

type layer = []ocitest.Entry

var (
	file, dir, symlink, hardlink = ocitest.File, ocitest.Dir, ocitest.Symlink, ocitest.Hardlink

	roomy = unpack.Limits{Bytes: 1 << 30, Entries: 1000}
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func special(kind byte, name string) ocitest.Entry {
	e := file(name, "")
	e.Typeflag = kind
	return e
}

func archives(t testing.TB, layers ...layer) (all [][]byte) {
	for _, l := range layers {
		all = append(all, ocitest.Layer(t, l...))
	}
	return all
}

func flattenInto(t testing.TB, root string, limits unpack.Limits, layers ...[]byte) error {
	tree, err := unpack.New(root, limits)
	check(t, err)
	defer tree.Close()
	for _, l := range layers {
		if err := tree.Apply(t.Context(), bytes.NewReader(l)); err != nil {
			return err
		}
	}
	_, err = tree.Finish()
	check(t, err)
	return nil
}

func flatten(t *testing.T, layers ...layer) string {
	t.Helper()
	root := ocitest.TempDir(t) + "/root"
	check(t, flattenInto(t, root, roomy, archives(t, layers...)...))
	return root
}

// listing spells a tree as "folder/ file=content link>target".
func listing(t testing.TB, root string) string {
	var words []string
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case d.IsDir():
			words = append(words, name+"/")
		case d.Type().IsRegular():
			var data []byte
			data, err = os.ReadFile(filepath.Join(root, name))
			words = append(words, name+"="+string(data))
		default:
			var target string
			target, err = os.Readlink(filepath.Join(root, name))
			words = append(words, name+">"+target)
		}
		return err
	}))
	return strings.Join(words, " ")
}

func stat(t *testing.T, path string) (st syscall.Stat_t) {
	t.Helper()
	check(t, syscall.Lstat(path, &st))
	return st
}

var flattenings = map[string]struct {
	layers []layer
	want   string
}{
	"spellings":     {[]layer{{dir("./"), file("./a", "1"), file("/b", "2"), file("c//./x/../d", "3")}}, "a=1 b=2 c/ c/d=3"},
	"folders merge": {[]layer{{file("d/a", "1"), file("d/b", "1")}, {dir("d"), file("d/b", "2")}}, "d/ d/a=1 d/b=2"},
	"whiteouts": {[]layer{
		{file("a", ""), file("d/e/f", ""), symlink("l", "keep"), file("keep/x", "")},
		{file(".wh.a", ""), file(".wh.d", ""), file(".wh.l", ""), file(".wh.none", ""), file("no/.wh.such", "")},
	}, "keep/ keep/x="},
	"a whiteout spares its own layer": {[]layer{
		{file("a", "1"), file("d/old", "")},
		{file("a", "2"), file(".wh.a", ""), file("d/new", ""), file(".wh.d", "")},
	}, "a=2 d/ d/new="},
	"opaque, wherever the marker comes": {[]layer{
		{file("d/old", ""), file("d/sub/old", ""), file("other", "")},
		{file("d/sub/early", ""), file("d/.wh..wh..opq", ""), file("d/late", "")},
	}, "d/ d/late= d/sub/ d/sub/early= other="},
	"opaque twice": {[]layer{{file("a", "")}, {file(".wh..wh..opq", ""), file("b", "")}, {file(".wh..wh..opq", ""), file("c", "")}}, "c="},
	"types replace each other": {[]layer{
		{file("a/x", ""), file("b", ""), symlink("c", "t"), symlink("d", "t/x"), file("e/x", ""), file("t/x", "kept")},
		{file("a", "1"), dir("b"), dir("c"), file("c/y", ""), file("d", "2"), symlink("e", "t")},
	}, "a=1 b/ c/ c/y= d=2 e>t t/ t/x=kept"},
	"writing through links": {[]layer{
		{file("usr/lib/old", ""), symlink("lib", "usr/lib"), symlink("var/run", "/run"), symlink("var/up", "../../../usr")},
		{file("lib/a", ""), file("lib/.wh.old", ""), file("var/run/b", ""), file("var/up/c", ""), hardlink("h", "lib/a")},
	}, "h= lib>usr/lib run/ run/b= usr/ usr/c= usr/lib/ usr/lib/a= var/ var/run>/run var/up>../../../usr"},
	"a folder becomes a link": {[]layer{
		{file("bin/sh", "old"), file("usr/bin/sh", "new")},
		{symlink("bin", "usr/bin"), file("bin/.wh.sh", "")},
	}, "bin>usr/bin usr/ usr/bin/ usr/bin/sh=new"},
	"hard links outlive their targets": {[]layer{
		{file("a", "1"), hardlink("b", "a"), file("c", "2"), symlink("s", "c")},
		{hardlink("d", "/c"), hardlink("t", "s"), hardlink("b", "b")},
		{file(".wh.a", ""), file("c", "3")},
	}, "b=1 c=3 d=2 s>c t>c"},
	"devices and FIFOs are left out": {[]layer{
		{file("c", "old"), special(tar.TypeBlock, "d/b")},
		{special(tar.TypeChar, "c"), special(tar.TypeFifo, "f"), hardlink("g", "f"), file(".wh.d", ""), file(".wh..wh.plnk/1", "")},
	}, ""},
}

func TestFlattening(t *testing.T) {
	for name, c := range flattenings {
		if got := listing(t, flatten(t, c.layers...)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func TestAttributes(t *testing.T) {
	program := file("closed/program", "x").WithMode(0o6755).WithOwner(12, 34)
	program.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": "\x01\x00\x00\x02" + strings.Repeat("\x01", 16)}
	opaque := dir("tmp").WithMode(0o1777)
	opaque.PAXRecords = map[string]string{"SCHILY.xattr.trusted.overlay.opaque": "y", "SCHILY.xattr.user.overlay.opaque": "y"}
	root := flatten(t,
		layer{dir(".").WithMode(0), dir("closed").WithMode(0), dir("ro").WithMode(0o555).WithOwner(5, 6), file("ro/gone", ""), file("ro/secret", "x").WithMode(0), opaque},
		layer{program, file("ro/.wh.gone", ""), hardlink("ro/again", "ro/secret"), symlink("ro/link", "secret").WithOwner(7, 8)},
		layer{file("far", "").WithMode(0o600).WithOwner(65536, 65535)})
	for _, c := range []struct {
		name           string
		mode, uid, gid uint32
	}{{"closed", 0, 0, 0}, {"closed/program", 0o755, 12, 34}, {"ro", 0o555, 5, 6}, {"ro/secret", 0, 0, 0}, {"ro/link", 0o777, 7, 8}, {"tmp", 0o1777, 0, 0}, {"far", 0o600, 65534, 65535}} {
		path := filepath.Join(root, c.name)
		if os.Geteuid() != 0 {
			c.uid, c.gid = uint32(os.Geteuid()), uint32(os.Getegid())
		}
		if st := stat(t, path); st.Mode&0o7777 != c.mode || st.Uid != c.uid || st.Gid != c.gid || st.Mtim.Sec != 1e9 {
			t.Errorf("%+v: got mode %o, owner %d:%d, time %d", c, st.Mode, st.Uid, st.Gid, st.Mtim.Sec)
		}
		for _, key := range []string{"security.capability", "trusted.overlay.opaque", "user.overlay.opaque"} {
			if _, err := unix.Lgetxattr(path, key, nil); err == nil {
				t.Errorf("%s has %s", c.name, key)
			}
		}
		if c.name == "closed" {
			check(t, os.Chmod(path, 0o700))
		}
	}
	if stat(t, root).Mode&0o7777 != 0o755 || stat(t, root+"/ro/again").Ino != stat(t, root+"/ro/secret").Ino {
		t.Error("the root's mode has changed, or a hard link is a copy")
	}
}

func TestSparseFiles(t *testing.T) {
	const size = 16 << 20
	from := t.TempDir()
	f, err := os.Create(from + "/f")
	check(t, err)
	_, err = f.WriteAt([]byte("middle"), size/2)
	check(t, errors.Join(err, f.Truncate(size), f.Close()))
	want, err := os.ReadFile(f.Name())
	check(t, err)
	for _, format := range []string{"gnu", "posix"} {
		archive, err := exec.Command("tar", "-cSf-", "--format", format, "-C", from, "f").Output()
		check(t, err)
		root := t.TempDir() + "/root"
		check(t, flattenInto(t, root, roomy, archive))
		if got, err := os.ReadFile(root + "/f"); err != nil || !bytes.Equal(got, want) || stat(t, root+"/f").Blocks*512 > size/16 {
			t.Errorf("%s: %v, %d bytes in %d blocks", format, err, len(got), stat(t, root+"/f").Blocks)
		}
		if err := flattenInto(t, root+"2", unpack.Limits{Bytes: size - 1, Entries: 9}, archive); !errors.Is(err, unpack.ErrTooLarge) {
			t.Errorf("%s: holes do not count: %v", format, err)
		}
	}
}

var refusals = map[string]layer{
	`"../victim": points outside`:              {file("../victim", "x")},
	`"/a/../../victim": points outside`:        {file("/a/../../victim", "x")},
	`"../.wh.victim": points outside`:          {file("../.wh.victim", "")},
	`".wh...": points outside`:                 {file(".wh...", "")},
	`hard link to "../victim": points outside`: {hardlink("a", "../victim")},
	`hard link to "up/victim": no such file`:   {symlink("up", ".."), hardlink("a", "up/victim")},
	`hard link to "d": that is a folder`:       {dir("d"), hardlink("a", "d")},
	`hard link to "d/f"`:                       {file("d/f", ""), hardlink("d", "d/f")},
	"a whiteout must name a file":              {file("d/.wh.", "")},
	"the root must be a folder":                {symlink(".", "..")},
	`"f" is not a folder`:                      {file("f", ""), file("f/g", "")},
	"too many levels of symbolic links":        {symlink("a", "b"), symlink("b", "a"), file("a/f", "")},
	"owner 4294967295:0 is out of range":       {file("f", "").WithOwner(1<<32-1, 0)},
	"owner 0:-1 is out of range":               {file("f", "").WithOwner(0, -1)},
	"more than 3072 bytes or 256 folders":      {file(strings.Repeat("d/", 300)+"f", "")},
	`"l/f": its path has more than 3072 bytes`: {symlink("l", strings.Repeat(strings.Repeat("d", 200)+"/", 16)), file("l/f", "")},
	`unknown type of entry 'Z'`:                {special('Z', "z")},
}

func TestRefusals(t *testing.T) {
	for want, l := range refusals {
		if err := flattenBesideVictim(t, ocitest.Layer(t, l...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	whole := ocitest.Layer(t, file("f", strings.Repeat("x", 2000)))
	check(t, flattenBesideVictim(t, whole))
	for _, broken := range [][]byte{whole[:100], whole[:512], whole[:1000], bytes.Repeat([]byte("x"), 1024)} {
		if err := flattenBesideVictim(t, broken); err == nil {
			t.Errorf("%d bytes of no archive were accepted", len(broken))
		}
	}
}

func TestLinksNeverLeadOut(t *testing.T) {
	outside := t.TempDir()
	check(t, os.WriteFile(outside+"/victim", []byte("safe"), 0o600))
	for _, target := range []string{outside, strings.Repeat("../", 20) + outside} {
		root := flatten(t,
			layer{symlink("out", target), symlink("f", target+"/victim"), symlink("d", target)},
			layer{file("out/.wh.victim", ""), file("out/.wh..wh..opq", ""), file("out/new", "x"), file("f", "x"), dir("d").WithMode(0o777)})
		if got := listing(t, outside) + " " + listing(t, root+outside); got != "victim=safe new=x" {
			t.Errorf("through %s: %s", target, got)
		}
	}
}

func TestLimits(t *testing.T) {
	two := archives(t, layer{file("a/b", strings.Repeat("x", 512))}, layer{file(".wh.a", "")})
	size := int64(len(two[0]) + len(two[1]))
	for limits, want := range map[unpack.Limits]error{
		{Bytes: size, Entries: 3}:     nil,
		{Bytes: size - 1, Entries: 3}: unpack.ErrTooLarge,
		{Bytes: size, Entries: 2}:     unpack.ErrTooMany,
	} {
		if err := flattenInto(t, t.TempDir()+"/root", limits, two...); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", limits, err, want)
		}
	}
}

func TestCancelling(t *testing.T) {
	tree, err := unpack.New(t.TempDir()+"/root", roomy)
	check(t, err)
	defer tree.Close()
	ctx, cancel := context.WithTimeout(t.Context(), -time.Second)
	defer cancel()
	if err := tree.Apply(ctx, bytes.NewReader(ocitest.Layer(t, file("f", "")))); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// flattenBesideVictim fails the test if anything beside the root changes, or the root has what it must not.
func flattenBesideVictim(t *testing.T, layers ...[]byte) error {
	place := ocitest.TempDir(t)
	check(t, os.WriteFile(place+"/victim", []byte("safe"), 0o600))
	before := stat(t, place+"/victim")
	failure := flattenInto(t, place+"/root", unpack.Limits{Bytes: 1 << 20, Entries: 500}, layers...)
	if files, err := os.ReadDir(place); err != nil || len(files) != 2 || stat(t, place+"/victim") != before {
		t.Errorf("something changed beside the root: %v, %v", files, err)
	}
	check(t, filepath.WalkDir(place+"/root", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir():
			return os.Chmod(path, 0o700)
		case d.Type()&^fs.ModeSymlink != 0 || stat(t, path).Mode&0o6000 != 0:
			return fmt.Errorf("%s has mode %o", path, stat(t, path).Mode)
		}
		return nil
	}))
	return failure
}
