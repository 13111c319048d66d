package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

var errVanished = errors.New("it was deleted meanwhile: run apply again")

// parallelReads is how many rows of one table are asked for by id at once.
const parallelReads = 4

// identity is what tells one row from another.
type identity struct{ id, name, mark string }

// table is all that the project can see of one type of resource, as surveyed.
type table[T any] struct {
	service *service
	// path is the collection's. extension, if set, is the one of Neutron's without which the table is empty.
	path, extension string
	// detailed is for Nova and Cinder, whose plain lists have only ids and names.
	detailed bool
	// inProject narrows the list for an administrator, who would see every project's resources.
	inProject bool
	// listsScope means that list itself keeps to the nodes of a narrow survey.
	listsScope bool
	// fields, if set, are all that a list is to have of each row.
	fields []string
	// nodeKinds and kinds are those of muster's resources that are of this type, by whether each belongs to a node.
	// The first names the type in messages.
	nodeKinds, kinds []string
	identify         func(*T) identity
	// list and get make one attempt. They need only be set where the API is unusual.
	list func(context.Context) ([]T, error)
	get  func(ctx context.Context, id string) (*T, error)

	loaded once
	rows   []T
	// own has the rows with the cluster's mark, by id.
	own map[string]*T
}

// declare completes a table, and puts it in the inventory.
func declare[T any](t *table[T]) *table[T] {
	found := t.service.found
	found.tables[reflect.TypeFor[T]()] = t
	found.nodeKinds = append(found.nodeKinds, t.nodeKinds...)
	t.kinds, t.own = slices.Concat(t.nodeKinds, t.kinds), map[string]*T{}
	query := url.Values{}
	if t.inProject {
		query.Set("project_id", t.service.conn.Project)
	}
	for _, name := range t.fields {
		query.Add("fields", name)
	}
	if t.list == nil {
		t.list = func(ctx context.Context) ([]T, error) { return t.api().List(ctx, query) }
	}
	if t.get == nil {
		t.get = func(ctx context.Context, id string) (*T, error) { return t.api().Get(ctx, id) }
	}
	return t
}

func (t *table[T]) api() session.Collection[T] {
	c := collection[T](t.service.client, t.path)
	if t.detailed {
		c.ListPath = t.path + "/detail"
	}
	return c
}

// load lists the rows once, then asks by id for each recorded resource that the list left out.
// A survey of a few nodes does without the lists that grow with the fleet.
func (t *table[T]) load(ctx context.Context) error {
	return t.loaded.do(ctx, func(ctx context.Context) error {
		if err := t.service.connect(ctx); err != nil || (t.extension != "" && !t.service.extensions[t.extension]) {
			return err
		}
		if t.service.request.Only == nil || len(t.nodeKinds) == 0 || t.listsScope {
			rows, err := session.Fetch(ctx, t.service.conn, func() ([]T, error) { return t.list(ctx) })
			if err != nil {
				return fmt.Errorf("cannot list %ss: %w", t.kinds[0], err)
			}
			t.rows = rows
		}
		return t.confirm(ctx, t.service.recorded(t.kinds))
	})
}

// confirm adds the rows with these ids that exist although they were not listed.
func (t *table[T]) confirm(ctx context.Context, ids []string) error {
	seen := map[string]bool{"": true}
	for i := range t.rows {
		seen[t.identify(&t.rows[i]).id] = true
	}
	found := make([]*T, len(ids))
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, id := range ids {
		if seen[id] {
			continue
		}
		seen[id] = true
		group.Go(func() (err error) {
			found[i], err = t.fetch(reading, id)
			if err != nil {
				return fmt.Errorf("cannot tell whether %s %s still exists: %w", t.kinds[0], id, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, row := range found {
		if row != nil {
			t.rows = append(t.rows, *row)
		}
	}
	return t.refreshTwins(ctx)
}

// refreshTwins reads afresh the rows that share one of the cluster's marks, since all but one of them will be deleted.
// A list that lags can still show a resource that is gone, beside the one that took its place.
func (t *table[T]) refreshTwins(ctx context.Context) error {
	copies := map[string]int{}
	for i := range t.rows {
		copies[t.identify(&t.rows[i]).mark]++
	}
	rows := make([]T, 0, len(t.rows))
	for i := range t.rows {
		row := &t.rows[i]
		who := t.identify(row)
		if t.service.mark.owns(who.mark) && copies[who.mark] > 1 {
			var err error
			row, err = t.fetch(ctx, who.id)
			if err != nil {
				return fmt.Errorf("cannot tell whether %s %s still exists: %w", t.kinds[0], who.id, err)
			}
		}
		if row != nil {
			rows = append(rows, *row)
		}
	}
	t.rows = rows
	return nil
}

// fetch reads one row afresh. It returns nil if the resource is gone.
func (t *table[T]) fetch(ctx context.Context, id string) (*T, error) {
	return session.Fetch(ctx, t.service.conn, func() (*T, error) { return t.get(ctx, id) })
}

// current makes one attempt to read a row that must still exist.
func (t *table[T]) current(ctx context.Context, id string) (*T, error) {
	row, err := t.get(ctx, id)
	if row == nil {
		return nil, cmp.Or(err, errVanished)
	}
	return row, err
}

// row returns any surveyed row by its id, or nil.
func (t *table[T]) row(id string) *T {
	for i := range t.rows {
		if t.identify(&t.rows[i]).id == id {
			return &t.rows[i]
		}
	}
	return nil
}

// owned yields each row that has the cluster's mark for one of the kinds, with an object for the caller to describe.
func (t *table[T]) owned(kinds ...string) iter.Seq2[*T, *object] {
	return func(yield func(*T, *object) bool) {
		for i := range t.rows {
			row := &t.rows[i]
			who := t.identify(row)
			key, ours := t.service.mark.read(who.mark)
			// A list that changes between its pages can repeat a row.
			if !ours || !slices.Contains(kinds, key.Kind) || t.own[who.id] != nil {
				continue
			}
			o := &object{Resource: t.service.found.resource(key)}
			o.ID = who.id
			o.remove = func(ctx context.Context) error { return t.remove(ctx, who.id) }
			t.own[who.id], t.service.found.objects[who.id] = row, o
			if !yield(row, o) {
				return
			}
		}
	}
}

func (t *table[T]) remove(ctx context.Context, id string) error {
	return t.service.conn.RetryOnConflict(ctx, func() error { return t.api().Delete(ctx, id) })
}

// notFound is a look-up that matched nothing.
type notFound struct {
	kind, name string
	// known returns the names that could have been meant.
	known func(context.Context) []string
}

func (e notFound) Error() string {
	return fmt.Sprintf("cannot find %s %q: check the name or id, and that the project can see it", e.kind, e.name)
}

// lookUp finds, by id or whole name, the one row that the cluster did not make and that suits, if suits is set.
func (t *table[T]) lookUp(nameOrID string, suits func(*T) bool) (*T, error) {
	var match *T
	var ids []string
	for i := range t.rows {
		row := &t.rows[i]
		who := t.identify(row)
		if t.service.mark.owns(who.mark) || (suits != nil && !suits(row)) {
			continue
		}
		if who.id == nameOrID {
			return row, nil
		}
		if who.name == nameOrID {
			match, ids = row, append(ids, who.id)
		}
	}
	switch len(ids) {
	case 0:
		return nil, notFound{t.kinds[0], nameOrID, t.names}
	case 1:
		return match, nil
	}
	return nil, fmt.Errorf("cannot choose among the %ss named %q: give one of the ids %s", t.kinds[0], nameOrID, strings.Join(ids, ", "))
}

// names returns those of the rows that the file could name.
func (t *table[T]) names(context.Context) (names []string) {
	for i := range t.rows {
		who := t.identify(&t.rows[i])
		if !t.service.mark.owns(who.mark) {
			names = append(names, who.name)
		}
	}
	return names
}

// create makes the resource once. A call that failed may have made it all the same, so it looks before it tries again.
func (t *table[T]) create(ctx context.Context, key plan.Key, post func() (*T, error)) (made *T, id string, err error) {
	inDoubt := false
	err = t.service.conn.Write(ctx, func() (err error) {
		if inDoubt {
			made, err = t.find(ctx, key)
			if made != nil || err != nil {
				return err
			}
		}
		made, err = post()
		if inDoubt && session.Is(err, http.StatusBadRequest, http.StatusConflict) {
			// The earlier call may have taken effect since we looked, and now be in the way.
			if late, findErr := t.find(ctx, key); late != nil || findErr != nil {
				made, err = late, findErr
			}
		}
		inDoubt = inDoubt || !session.Is(err, http.StatusTooManyRequests)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return made, t.identify(made).id, nil
}

// createID is create for a caller that needs only the id.
func (t *table[T]) createID(ctx context.Context, key plan.Key, post func() (*T, error)) (string, error) {
	_, id, err := t.create(ctx, key, post)
	return id, err
}

// find returns a resource with the key's mark that has appeared since the survey, or nil.
func (t *table[T]) find(ctx context.Context, key plan.Key) (*T, error) {
	rows, err := t.list(ctx)
	for i := range rows {
		if who := t.identify(&rows[i]); who.mark == t.service.mark.of(key) && t.service.found.object(who.id) == nil {
			return &rows[i], nil
		}
	}
	return nil, err
}
