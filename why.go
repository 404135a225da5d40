package weir

import "github.com/weir-cql/weir/runtime/engine"

// SourceStatus is how far one source has been read.
type SourceStatus = engine.SourceStatus
