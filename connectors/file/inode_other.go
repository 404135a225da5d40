//go:build !unix

package file

import "io/fs"

func inodeOf(fs.FileInfo) uint64 { return 0 }
