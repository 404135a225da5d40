//go:build !linux

package column

func adviseHugePages([]byte) {}
