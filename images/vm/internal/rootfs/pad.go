package rootfs

import (
	"bytes"
	"encoding/binary"
	"os"

	"github.com/Microsoft/hcsshim/ext4/tar2ext4"
)

// padInodeBitmaps sets the bits beyond each group's last inode. tar2ext4 leaves
// them clear, which the kernel overlooks and e2fsck takes for damage.
func padInodeBitmaps(image *os.File) error {
	const (
		blockSize      = 4096
		descriptorSize = 32
		bitmapField    = 4
	)
	super, err := tar2ext4.ReadExt4SuperBlock(image.Name())
	if err != nil {
		return err
	}
	used := int64(super.InodesPerGroup / 8)
	padding := bytes.Repeat([]byte{0xff}, int(blockSize-used))
	for group := range int64(super.InodesCount / super.InodesPerGroup) {
		var block [4]byte
		if _, err := image.ReadAt(block[:], blockSize+group*descriptorSize+bitmapField); err != nil {
			return err
		}
		if _, err := image.WriteAt(padding, int64(binary.LittleEndian.Uint32(block[:]))*blockSize+used); err != nil {
			return err
		}
	}
	return nil
}
