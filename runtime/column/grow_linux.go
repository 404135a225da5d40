package column

import "golang.org/x/sys/unix"

// adviseHugePages only gives advice, so it does not matter if the kernel refuses.
func adviseHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
