// Command gotool uses what Go's standard library has for WASI.
package main

import (
	"crypto/rand"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func say(text string) { must(os.Stdout.WriteString(text + "\n")) }

func main() {
	switch os.Args[1] {
	case "files":
		say(must(os.Getwd()))
		check(os.MkdirAll("tmp/deep", 0o755))
		check(os.WriteFile("tmp/deep/f", must(os.ReadFile("../top")), 0o644))
		f := must(os.CreateTemp("", "go"))
		must(f.WriteString("0123456789"))
		must(f.WriteAt([]byte("ab"), 2))
		check(f.Truncate(6))
		must(f.Seek(1, io.SeekStart))
		say(string(must(io.ReadAll(f))))
		say(strconv.FormatBool(os.SameFile(must(f.Stat()), must(os.Stat(f.Name())))))
		say(strconv.Itoa(len(must(os.ReadDir("/workspace/many")))))
		check(os.RemoveAll("/workspace/many"))
	case "sources":
		before := time.Now()
		time.Sleep(20 * time.Millisecond)
		say(strconv.FormatInt(before.UnixNano(), 10) + " " + strconv.FormatInt(int64(time.Since(before)), 10) + " " + rand.Text())
	case "input":
		// A timer fires while a read waits.
		check(syscall.SetNonblock(0, true))
		time.AfterFunc(10*time.Millisecond, func() { say("waiting") })
		must(io.Copy(os.Stdout, os.NewFile(0, "input")))
	}
}
