package openstack

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/coordinator/internal/plan"
	"github.com/muster/muster/coordinator/internal/provider/openstack/session"
)

// identity is what tells one row from another.
type identity struct{ id, name, mark string }

// table is all that the project can see of one type of resource, as surveyed.
type table[T any] struct {
	survey *survey
	// kinds are those of muster's resources that are of this type. The first names the type in messages.
	kinds    []string
	identify func(*T) identity
	list     func(context.Context) ([]T, error)
	get      func(ctx context.Context, id string) (*T, error)
	delete   func(ctx context.Context, id string) error
	rows     []T
}

func newTable[T any](s *survey, api session.Collection[T], query url.Values, identify func(*T) identity, kinds ...string) *table[T] {
	list := func(ctx context.Context) ([]T, error) { return api.List(ctx, query) }
	return &table[T]{survey: s, kinds: kinds, identify: identify, list: list, get: api.Get, delete: api.Delete}
}

// load lists the rows, then asks by id for each recorded resource that the list left out.
func (t *table[T]) load(ctx context.Context) error {
	err := t.survey.conn.Read(ctx, func() (err error) {
		t.rows, err = t.list(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot list %ss: %w", t.kinds[0], err)
	}
	var recorded []string
	for key, id := range t.survey.cluster.Known {
		if slices.Contains(t.kinds, key.Kind) {
			recorded = append(recorded, id)
		}
	}
	return t.confirm(ctx, recorded)
}

// confirm adds the rows with these ids that exist although they were not listed.
func (t *table[T]) confirm(ctx context.Context, ids []string) error {
	seen := map[string]bool{"": true}
	for i := range t.rows {
		seen[t.identify(&t.rows[i]).id] = true
	}
	for _, id := range ids {
		if seen[id] {
			continue
		}
		seen[id] = true
		row, err := t.fetch(ctx, id)
		if err != nil {
			return fmt.Errorf("cannot tell whether %s %s still exists: %w", t.kinds[0], id, err)
		}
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
		if _, ours := t.survey.mark.read(who.mark); ours && copies[who.mark] > 1 {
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
func (t *table[T]) fetch(ctx context.Context, id string) (row *T, err error) {
	err = t.survey.conn.Read(ctx, func() error {
		row, err = t.get(ctx, id)
		return err
	})
	return row, err
}

// owned yields each row that has the cluster's mark, with an object for the caller to describe.
func (t *table[T]) owned() iter.Seq2[*T, *object] {
	return func(yield func(*T, *object) bool) {
		for i := range t.rows {
			row := &t.rows[i]
			who := t.identify(row)
			key, ours := t.survey.mark.read(who.mark)
			// A list that changes between its pages can repeat a row.
			if !ours || !slices.Contains(t.kinds, key.Kind) || t.survey.objects[who.id] != nil {
				continue
			}
			o := &object{Resource: plan.Resource{Key: key, Node: nodeOf(key), ID: who.id}}
			o.remove = func(ctx context.Context) error { return t.remove(ctx, who.id) }
			t.survey.objects[who.id] = o
			if !yield(row, o) {
				return
			}
		}
	}
}

func (t *table[T]) remove(ctx context.Context, id string) error {
	return t.survey.conn.Insist(ctx, func() error { return t.delete(ctx, id) })
}

// notFound is a look-up that matched nothing.
type notFound struct{ kind, name string }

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
		if _, ours := t.survey.mark.read(who.mark); ours || (suits != nil && !suits(row)) {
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
		return nil, notFound{t.kinds[0], nameOrID}
	case 1:
		return match, nil
	}
	return nil, fmt.Errorf("cannot choose among the %ss named %q: give one of the ids %s", t.kinds[0], nameOrID, strings.Join(ids, ", "))
}

// create makes the resource once. A call that failed may have made it all the same, so it looks before it tries again.
func (t *table[T]) create(ctx context.Context, key plan.Key, post func() (*T, error)) (made *T, id string, err error) {
	inDoubt := false
	err = t.survey.conn.Write(ctx, func() (err error) {
		if inDoubt {
			if made, err = t.find(ctx, key); made != nil || err != nil {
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
		if who := t.identify(&rows[i]); who.mark == t.survey.mark.of(key) && t.survey.object(who.id) == nil {
			return &rows[i], nil
		}
	}
	return nil, err
}
