package weir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
	"github.com/weir-cql/weir/runtime/contract"
)

// jobsFolder is where a state folder has the checkpoints of an engine's jobs.
const jobsFolder = "jobs"

// state gives the job its folder, in a temporary one if the engine has none.
func (g *group) state() (_ *State, err error) {
	e := g.engine
	if e.config.State != "" {
		g.folder = jobFolder(e.session.options.State.Folder, g.id)
		return &State{Folder: g.folder}, nil
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.scratch == "" {
		e.scratch, err = os.MkdirTemp("", "weir-")
	}
	g.folder = jobFolder(e.scratch, g.id)
	return &State{Folder: g.folder, Disk: scratchDisk{}}, err
}

func jobFolder(state string, id int64) string {
	return filepath.Join(state, jobsFolder, strconv.FormatInt(id, 10))
}

// scratchDisk spares the syncs of checkpoints that end with the process.
type scratchDisk struct{ checkpoint.RealDisk }

type scratchFile struct{ contract.File }

func (d scratchDisk) OpenFile(path string, flag int, mode fs.FileMode) (contract.File, error) {
	file, err := d.RealDisk.OpenFile(path, flag, mode)
	if err != nil {
		return nil, err
	}
	return scratchFile{file}, nil
}

func (scratchDisk) SyncFolder(string) error { return nil }

func (scratchFile) Sync() error { return nil }

func jobFolders(state string) (folders []string) {
	// A state folder that no engine has had has none.
	entries, _ := os.ReadDir(filepath.Join(state, jobsFolder))
	for _, entry := range entries {
		folders = append(folders, filepath.Join(state, jobsFolder, entry.Name()))
	}
	return folders
}

// removeJob first moves a job's folder away, since half a checkpoint would look damaged.
func (e *Engine) removeJob(folder string) {
	removed := filepath.Join(filepath.Dir(filepath.Dir(folder)), "removed")
	// What is left takes only room, and goes with the next one.
	if e.store.Sync() == nil && os.RemoveAll(removed) == nil && os.Rename(folder, removed) == nil {
		_ = os.RemoveAll(removed)
	}
}

// keepsStateHere reports whether some queries have run on this machine alone, and would start empty as tasks of their application.
func (g *group) keepsStateHere(queries []*query) (bool, error) {
	if g.folder == "" {
		return false, nil
	}
	saved, err := checkpoint.Inspect(g.folder, checkpoint.RealDisk{})
	if err != nil {
		return false, err
	}
	for _, part := range saved.Last.Parts {
		for _, kept := range part.Queries {
			if !kept.Spent && slices.ContainsFunc(queries, func(q *query) bool { return q.key() == ownerOf(&kept) }) {
				return true, nil
			}
		}
	}
	return false, nil
}

// ownState leaves in a checkpoint only the state of the group's queries, and lets each find no other than its own.
func (r *run) ownState(last *checkpoint.Checkpoint, outputs []*plan.Output) {
	prefixes, running := map[string]bool{}, map[string]bool{}
	for _, q := range r.known {
		prefixes[q.key()] = true
	}
	for _, output := range outputs {
		key := r.named[output.Name].key()
		output.Fingerprint, output.Repeats, running[key] = key+" "+output.Fingerprint, false, true
	}
	var parts []checkpoint.Part
	used, unused := map[string]bool{}, map[string]bool{}
	for _, part := range last.Parts {
		parts = part.AppendOnly(parts, func(saved *checkpoint.Query) bool {
			key := ownerOf(saved)
			if used[saved.Sink], unused[saved.Sink] = used[saved.Sink] || prefixes[key], true; !running[key] {
				// A query that replaces it has its name.
				saved.Name = key
			}
			return prefixes[key]
		})
	}
	for sink := range unused {
		if !used[sink] {
			delete(last.Sinks, sink)
		}
	}
	last.Parts = parts
}

// ownerOf returns the key of the query that some state was saved for.
func ownerOf(saved *checkpoint.Query) string {
	key, _, _ := strings.Cut(saved.Fingerprint, " ")
	return key
}
