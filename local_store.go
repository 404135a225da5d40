package weir

import (
	"path/filepath"
	"sync"

	"github.com/weir-cql/weir/connectors/embedded"
	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/connectors/webhook"
	"github.com/weir-cql/weir/runtime/checkpoint"
)

// brokerFolder is where a state folder has the embedded broker's messages and the webhooks' outboxes.
const brokerFolder = "broker"

// localStore is what a process keeps of messages, opened when it is first needed.
type localStore struct {
	state    *State
	broker   *embedded.Broker
	outboxes *webhook.Outboxes

	mutex  sync.Mutex
	opened *store.Store
}

func newLocalStore(state *State) *localStore {
	l := &localStore{state: state}
	l.broker, l.outboxes = embedded.New(l.open), webhook.NewOutboxes(l.open, nil)
	return l
}

// open brings the store to where the folder's checkpoints left it, whichever script or engine wrote them.
func (l *localStore) open() (*store.Store, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.opened == nil && l.state == nil {
		l.opened = store.InMemory()
	}
	if l.opened != nil {
		return l.opened, nil
	}
	opened, err := store.Open(filepath.Join(l.state.Folder, brokerFolder), l.state.disk())
	if err != nil {
		return nil, err
	}
	proofs, err := l.proofs()
	if err == nil {
		err = opened.Recover(proofs)
	}
	if err != nil {
		// The first error is the one that matters.
		_ = opened.Close()
		return nil, err
	}
	l.opened = opened
	return opened, nil
}

func (l *localStore) proofs() (proofs [][]byte, err error) {
	all, err := l.checkpoints()
	for _, last := range all {
		proofs = append(proofs, last.Saved()...)
	}
	return proofs, err
}

// checkpoints returns the last of each job that the state folder has.
func (l *localStore) checkpoints() (all []*checkpoint.Checkpoint, err error) {
	for _, folder := range append(jobFolders(l.state.Folder), l.state.Folder) {
		checkpoints, err := checkpoint.Inspect(folder, l.state.disk())
		if err != nil {
			return nil, err
		}
		all = append(all, checkpoints.Last)
	}
	return all, nil
}

// inUse reports whether there is a store to ask. A question makes none.
func (l *localStore) inUse() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.opened != nil || l.state != nil && store.Exists(filepath.Join(l.state.Folder, brokerFolder))
}

func (l *localStore) close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.opened == nil {
		return nil
	}
	defer func() { l.opened = nil }()
	return l.opened.Close()
}
