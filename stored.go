package weir

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-cql/weir/connectors/store"
	"github.com/weir-cql/weir/planner/plan"
	"github.com/weir-cql/weir/runtime/checkpoint"
)

// The catalog is values of the message store, so that a script's statements and rows are committed together.
// docs/go.md describes the format; the tags here are its field names.
const (
	catalogVersion  = 1
	versionKey      = "engine/version"
	statementPrefix = "engine/statement/"
)

// stored is a statement of the catalog, with all that it takes to compile it to the same plan again.
type stored struct {
	// ID orders the statements, and Script is that of their request.
	ID     int64  `cbor:"id"`
	Script int64  `cbor:"script"`
	Text   string `cbor:"text"`
	Folder string `cbor:"folder"`
	// Parameters are those of the request. The engine's own are asked for again.
	Parameters map[string]string              `cbor:"parameters"`
	Inferred   map[string][]checkpoint.Column `cbor:"inferred"`
	Restricted bool                           `cbor:"restricted"`
	// Fed says that its stream or table has a feed, and Piped that it is an INSERT which adds to one.
	Fed   bool `cbor:"fed"`
	Piped bool `cbor:"piped"`
	// AfterChanges says that it is an INSERT into a table that its request had already changed.
	AfterChanges bool `cbor:"after_changes"`

	// The rest is for a query. Name is an INSERT's, and From has the block of each feed at which it began.
	// Browses is the engine's Browse when it was made, and Apart says that it reads an application's topics from a place of its own.
	Name    string           `cbor:"name"`
	Job     int64            `cbor:"job"`
	From    map[int64]uint64 `cbor:"from"`
	Browses bool             `cbor:"browses"`
	Apart   bool             `cbor:"apart"`
	Paused  bool             `cbor:"paused"`
	Ended   bool             `cbor:"ended"`

	// inlet is that of the stream or table that it declares.
	inlet *plan.Node
}

// storeCatalog writes what has changed, for the store's next Sync.
func (e *Engine) storeCatalog(queries []*query) {
	for _, q := range queries {
		q.record.Job, q.record.Paused, q.record.Ended = q.job, q.Paused != nil, e.stateOf(q) == Ended
	}
	if !e.store.OnDisk() {
		return
	}
	keys := map[string]bool{}
	for _, def := range e.definitions.list {
		if def.stored != nil {
			key := fmt.Sprintf("%s%019d", statementPrefix, def.stored.ID)
			keys[key] = true
			store.Set(e.store, key, def.stored)
		}
	}
	for _, key := range e.store.Keys(statementPrefix) {
		if !keys[key] {
			e.store.Delete(key)
		}
	}
	store.Set(e.store, versionKey, catalogVersion)
}

// restore compiles the stored catalog. It contacts nothing, and starts no query.
func (e *Engine) restore(ctx context.Context) error {
	version, _, err := store.Get[int](e.store, versionKey)
	if err != nil {
		return err
	} else if version > catalogVersion {
		return fmt.Errorf("the catalog in %s has format version %d, from a newer weir than this one, which reads up to version %d; nothing has been changed",
			e.config.State, version, catalogVersion)
	}
	intake, err := newIntake(e.store, e.config.VirtualTime)
	if err != nil {
		return err
	}
	intake.closed = e.ctx.Done()
	e.intake, e.badRows = intake, newBadRows(e, intake)
	e.session.clock.set(intake.virtualTime())
	c := e.newChange(ctx, Request{})
	for _, key := range e.store.Keys(statementPrefix) {
		record, _, err := store.Get[*stored](e.store, key)
		if err == nil {
			err = c.restore(record)
		}
		if err != nil {
			return fmt.Errorf("the catalog in %s cannot be restored, and has not been changed: %w", e.config.State, err)
		}
	}
	err = c.complete()
	for i := 0; i < len(c.next) && err == nil; i++ {
		err = e.restoreQuery(c.next[i])
	}
	if err != nil {
		return err
	}
	for _, f := range e.feeds {
		f.open()
	}
	e.publish(c.next, func() { e.restored = true })
	e.removeLeftovers()
	return nil
}

func (c *change) restore(record *stored) error {
	if record.Script != c.id {
		c.session.planner.ForgetAddresses()
	}
	c.id, c.lastID = record.Script, max(c.lastID, record.ID)
	c.request = Request{Scripts: []Script{{Name: "the stored statement", Text: record.Text, Folder: record.Folder}}, Parameters: record.Parameters}
	statements, err := c.parse(c.request)
	if err != nil {
		return err
	}
	for _, endpoint := range endpointsOf(statements[0].Statement) {
		if denial := c.admitEndpoint(endpoint, record.Folder); denial != nil && record.Restricted {
			c.denied[endpoint.address.Text] = denial
			for _, o := range endpoint.options {
				if optionName(o) == "dead_letter" {
					c.denied[o.Value] = denial
				}
			}
		}
	}
	return c.apply(statements[0], record)
}

// deniedTo returns why a query may no longer run, or nil.
func (e *Engine) deniedTo(q *query) error {
	for _, source := range q.sources {
		if err := e.denied[source.Endpoint.Address]; err != nil && source.Kind == plan.AddressSource {
			return err
		} else if letters := source.DeadLetter; letters != nil && e.denied[letters.Address] != nil {
			return e.denied[letters.Address]
		}
	}
	if q.Destination == nil {
		return nil
	}
	return e.denied[q.Destination.Address]
}

func (e *Engine) restoreQuery(q *query) error {
	switch {
	case q.record.Ended:
		q.state, q.why.Sentence = Ended, "It ended before the engine was last started."
		defer q.hub.end(nil)
	case q.record.Paused:
		q.state, q.Paused = Paused, new(e.session.moment)
		fallthrough
	default:
		q.hold()
	}
	if !q.Changes || q.Destination != nil {
		return nil
	}
	saved, err := checkpoint.Inspect(jobFolder(e.config.State, q.job), checkpoint.RealDisk{})
	if err != nil {
		return err
	}
	return q.hub.load(saved.Last.Sinks[q.key()])
}

// removeLeftovers removes the jobs and feeds that a crash kept from being removed, or from being committed.
func (e *Engine) removeLeftovers() {
	for _, name := range e.store.Logs(feedPrefix) {
		id, _ := strconv.ParseInt(strings.TrimPrefix(name, feedPrefix), 10, 64)
		if id != errorsFeed && !slices.ContainsFunc(e.definitions.list, func(def definition) bool { return def.stored.ID == id }) {
			e.intake.newFeed(id, &plan.Source{}, 0).drop()
		}
	}
	if e.config.State == "" {
		return
	}
	for _, folder := range jobFolders(e.config.State) {
		if id, err := strconv.ParseInt(filepath.Base(folder), 10, 64); err == nil {
			e.group(id).folder = folder
		}
	}
}

// save stores the catalog as it is now.
func (e *Engine) save() {
	if err := e.intake.commit(0, nil, e.session.clock.virtualTime(), func() { e.storeCatalog(e.snapshot()) }); err != nil {
		e.notify("the catalog could not be stored: " + err.Error())
	}
}
