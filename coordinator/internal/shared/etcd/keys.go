package etcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A page of a range has so many keys, with their values or without.
const valuesInPage, keysInPage = 64, 4096

// commit carries out an operation only if the daemon still leads. That may happen more than once.
func (t *Term) commit(ctx context.Context, op clientv3.Op) (answer *clientv3.TxnResponse, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		answer, err = t.etcd.Txn(ctx).If(t.leads()).Then(op).Commit()
		return err
	})
	return answer, t.outcome(answer, err)
}

func (t *Term) outcome(answer *clientv3.TxnResponse, err error) error {
	switch {
	case err == nil && answer.Succeeded:
		t.answered.Store(new(time.Now()))
		return nil
	case err == nil:
		t.End(errors.New("etcd has ended its lease"))
	case Refused(err):
		return fmt.Errorf("%w: %s", err, refusalAdvice(err))
	default:
		t.End(errUnrenewed)
	}
	return context.Cause(t.life)
}

// do is commit with a deadline, because an etcd that renews the lease and takes no write must not hold the cluster for ever.
func (t *Term) do(op clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, cancel := context.WithTimeout(t.life, 2*Lease)
	defer cancel()
	return t.commit(ctx, op)
}

// Put implements shared.Keys.
func (t *Term) Put(key string, value []byte) error {
	if err := t.checkQuorum(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.life, 2*Lease)
	defer cancel()
	var answer *clientv3.TxnResponse
	// An attempt that has gone unanswered may have taken effect, or may still do so.
	var unanswered bool
	err := persist(ctx, func(ctx context.Context) (err error) {
		answer, err = t.etcd.Txn(ctx).If(t.leads()).Then(clientv3.OpPut(t.prefix+key, string(value))).Commit()
		unanswered = unanswered || (err != nil && !Refused(err))
		return err
	})
	err = t.outcome(answer, err)
	switch {
	case err == nil:
		return nil
	case unanswered:
		t.End(err)
		return fmt.Errorf("%w; the next leader shows whether the change was stored", context.Cause(t.life))
	case t.life.Err() != nil:
		return err
	}
	return t.settle(key, value, err)
}

// checkQuorum spares the operator a write that is refused now, and takes effect when the quorum is back. A member keeps what it
// has been sent, and a read leaves nothing behind. In a run of writes, each vouches for the next.
func (t *Term) checkQuorum() error {
	const justNow = 10 * time.Millisecond
	err := t.Check()
	if err == nil && time.Since(*t.answered.Load()) > justNow {
		_, err = t.do(clientv3.OpGet(t.election.Key(), clientv3.WithCountOnly()))
	}
	return err
}

// settle finds out what became of a write that etcd has refused. It carries out the one that crosses its quota, and refuses it too.
func (t *Term) settle(key string, value []byte, refusal error) error {
	answer, err := t.do(clientv3.OpGet(t.prefix + key))
	if err != nil {
		t.End(refusal)
		return context.Cause(t.life)
	}
	if found := answer.Responses[0].GetResponseRange().Kvs; len(found) == 1 && bytes.Equal(found[0].Value, value) {
		return nil
	}
	return refusal
}

// Delete implements shared.Keys.
func (t *Term) Delete(from, to string) error {
	_, err := t.do(clientv3.OpDelete(t.prefix+from, clientv3.WithRange(t.prefix+to)))
	return err
}

// List implements shared.Keys.
func (t *Term) List(prefix string) (keys []string, err error) {
	err = t.visit(prefix, func(key string, _ []byte) { keys = append(keys, key) }, clientv3.WithLimit(keysInPage), clientv3.WithKeysOnly())
	return keys, err
}

// Scan implements shared.Keys.
func (t *Term) Scan(prefix string, visit func(key string, value []byte)) error {
	return t.visit(prefix, visit, clientv3.WithLimit(valuesInPage))
}

// visit needs no revision to hold its pages together, because only this daemon writes.
func (t *Term) visit(prefix string, visit func(key string, value []byte), options ...clientv3.OpOption) error {
	from := t.prefix + prefix
	options = append(options, clientv3.WithRange(clientv3.GetPrefixRangeEnd(from)))
	for more := true; more; {
		answer, err := t.do(clientv3.OpGet(from, options...))
		if err != nil {
			return err
		}
		page := answer.Responses[0].GetResponseRange()
		for _, kv := range page.Kvs {
			visit(strings.TrimPrefix(string(kv.Key), t.prefix), kv.Value)
			from = string(kv.Key) + "\x00"
		}
		more = page.More
	}
	return nil
}

// Trim implements shared.Keys. By default etcd keeps every earlier value until it is over its quota. It compacts all keys or none,
// so where another program has any, or may have, that is left to the operator.
func (t *Term) Trim() error {
	ctx, cancel := context.WithTimeout(t.life, patience)
	defer cancel()
	const first = "\x00"
	counts, err := t.etcd.Txn(ctx).If(t.leads()).Then(
		clientv3.OpGet(first, clientv3.WithRange(musterPrefix), clientv3.WithCountOnly()),
		clientv3.OpGet(clientv3.GetPrefixRangeEnd(musterPrefix), clientv3.WithFromKey(), clientv3.WithCountOnly()),
	).Commit()
	if err == nil && counts.Succeeded && counts.Responses[0].GetResponseRange().Count+counts.Responses[1].GetResponseRange().Count == 0 {
		_, err = t.etcd.Compact(ctx, counts.Header.Revision)
	}
	if Refused(err) {
		return nil
	}
	return err
}
