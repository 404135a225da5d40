package main

import (
	"os"
	"path/filepath"
	"testing"
)

// TestProjectScripts runs `weir test` over the project's own scripts.
func TestProjectScripts(t *testing.T) {
	for _, name := range []string{"testdata", "examples"} {
		t.Run(name, func(t *testing.T) {
			folder := filepath.Join("..", "..", name)
			if _, err := os.Stat(folder); err != nil {
				t.Skip(err)
			}
			if status := execute([]string{"test", folder}); status != 0 {
				t.Errorf("weir test %s ended with status %d", name, status)
			}
		})
	}
}
