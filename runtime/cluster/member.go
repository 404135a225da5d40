package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir-cql/weir/runtime/contract"
)

// Who says which instance of an application a process is.
type Who struct {
	Hub         contract.Hub
	Application string
	// Identity, if set, is the same whenever the instance is started, and no other has it.
	Identity string
	// Group, if set, is the only selector group whose sources it reads.
	Group string
	// Script differs between scripts that compute different things.
	Script string
	Notify contract.Notify
}

// member is an instance's place in the list of its application's.
type member struct {
	Who
	// assignments has the newest that has not been acted on.
	assignments chan assignment

	mutex sync.Mutex
	self  description
	news  bool
	// confirmed is when the assignment was last known to hold, and confirmation is closed at the next such time.
	confirmed    time.Time
	confirmation chan struct{}
}

func newMember(who Who, stages []stageSize) *member {
	// A host without a name still has the rest.
	host, _ := os.Hostname()
	name := fmt.Sprintf("%s-%d-%s", host, os.Getpid(), strings.ToLower(rand.Text()[:4]))
	return &member{Who: who, assignments: make(chan assignment, 1), confirmation: make(chan struct{}),
		self: description{Instance: name, Started: time.Now(), Group: who.Group, Script: who.Script, Stages: stages}}
}

// attend keeps the place while a function runs, and stops that if the place is lost for good.
func (m *member) attend(ctx context.Context, work func(context.Context) error) error {
	working, stopWork := context.WithCancel(ctx)
	defer stopWork()
	// The place is given up last, so that the next owners find the tasks' last checkpoints.
	attending, leave := context.WithCancel(context.WithoutCancel(ctx))
	lost := make(chan error, 1)
	go func() {
		defer stopWork()
		lost <- m.Hub.Attend(attending, m)
	}()
	err := work(working)
	leave()
	if cause := <-lost; err == nil {
		return cause
	}
	return err
}

func (m *member) Identity() string { return m.Who.Identity }

func (m *member) Describe() []byte {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.self.Turn++
	m.news = false
	return encoded(m.self)
}

func encoded[T description | assignment | receiverMark](value T) []byte {
	// These are plain data.
	text, _ := json.Marshal(value)
	return text
}

func (m *member) Assign(descriptions [][]byte) (assignments [][]byte) {
	members := make([]description, len(descriptions))
	for i, text := range descriptions {
		// One that cannot be read has no script, and so gets no task.
		if json.Unmarshal(text, &members[i]) != nil {
			members[i] = description{Started: time.Now()}
		}
	}
	for _, a := range assign(members) {
		assignments = append(assignments, encoded(a))
	}
	return assignments
}

func (m *member) Assigned(text []byte) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	var a assignment
	// After a restart, the first may be that of the process before.
	if m.news = json.Unmarshal(text, &a) != nil || a.Instance != m.self.Instance; m.news {
		if a.Script == m.Script {
			m.self.Had = assignment{Active: a.Active}
		}
		return
	}
	m.self.Had = assignment{Active: a.Active, Standby: a.Standby}
	select {
	case <-m.assignments:
	default:
	}
	m.assignments <- a
}

func (m *member) Confirmed(at time.Time) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.news {
		close(m.confirmation)
		m.confirmed, m.confirmation = at, make(chan struct{})
	}
	return m.news
}

// resize tells the others of a source's new partitions.
func (m *member) resize(stages []stageSize) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !slices.EqualFunc(stages, m.self.Stages, func(a, b stageSize) bool { return a.Tasks == b.Tasks }) {
		m.self.Stages, m.news = stages, true
	}
}

// awaitOwning waits until a task is known to have been this instance's after a moment. An
// instance that was frozen would otherwise take the task back from its new owner.
func (m *member) awaitOwning(ctx context.Context, t taskID, since time.Time) error {
	for {
		m.mutex.Lock()
		owns, confirmation := m.confirmed.After(since) && slices.Contains(m.self.Had.Active, t), m.confirmation
		m.mutex.Unlock()
		if owns {
			return nil
		}
		select {
		case <-confirmation:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// say tells the user something about the application.
func (w Who) say(format string, values ...any) {
	w.Notify("application " + w.Application + ": " + fmt.Sprintf(format, values...))
}

// lastActive lists the tasks that this instance was last given to run.
func (m *member) lastActive() []taskID {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.self.Had.Active
}
