package vm

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCompiledModulesMayComeBeforeTheFirstImage(t *testing.T) {
	for folder, fits := range map[string]bool{"compiled/v1": true, "photos": false} {
		dir := t.TempDir()
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := Open(dir).folder().Create(t.Context()); (err == nil) != fits {
			t.Errorf("beside %s: %v", folder, err)
		}
	}
}
