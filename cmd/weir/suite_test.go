package main

import (
	"path/filepath"
	"testing"
)

// TestProjectScripts runs `weir test` over the project's own scripts.
func TestProjectScripts(t *testing.T) {
	for _, name := range []string{"testdata", "examples"} {
		t.Run(name, func(t *testing.T) {
			if status := execute([]string{"test", filepath.Join("..", "..", name)}); status != 0 {
				t.Errorf("weir test %s ended with status %d", name, status)
			}
		})
	}
}
