package workload

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

// The limits on one run of a template. docs/limits.md lists them.
const (
	maxOutput = 4 << 20
	// maxWork bounds all the text that its functions make, which its variables could otherwise pile up.
	maxWork = 256 << 20
	maxTime = 5 * time.Second
)

var (
	errOutput = fmt.Errorf("it gives more than %d MiB, the limit; make it give less", maxOutput>>20)
	errWork   = fmt.Errorf("its functions make more than %d MiB of text, the limit; write values out in place of collecting them", maxWork>>20)
	errTime   = fmt.Errorf("it runs for more than %s, the limit; look for a loop within a loop", maxTime)
)

// cores keeps thousands of nodes' templates from running at once, when each would use up its time waiting for the others.
var cores = semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))

// execution is one run of a template.
type execution struct {
	values   Values
	deadline time.Time
	output   bytes.Buffer
	work     int
}

// Write implements io.Writer.
func (e *execution) Write(p []byte) (int, error) {
	switch {
	case e.output.Len()+len(p) > maxOutput:
		return 0, errOutput
	case len(p) == 0 && time.Now().After(e.deadline): // a checkpoint
		return 0, errTime
	}
	return e.output.Write(p)
}

// allow counts text that a function is about to make, or has made.
func (e *execution) allow(size int) error {
	e.work += size
	switch {
	case size > maxOutput:
		return errOutput
	case e.work > maxWork:
		return errWork
	}
	return nil
}

// execute returns what the template gives. Its error is a *mistake, and holds no secret.
func (p *parsed) execute(data Data, values Values) ([]byte, error) {
	return p.executeWithin(maxTime, data, values)
}

func (p *parsed) executeWithin(limit time.Duration, data Data, values Values) ([]byte, error) {
	if err := cores.Acquire(context.Background(), 1); err != nil {
		return nil, err
	}
	defer cores.Release(1)
	e := &execution{values: values, deadline: time.Now().Add(limit)}
	t, err := p.template.Clone()
	if err == nil {
		err = t.Option("missingkey=error").Funcs(e.functions()).Execute(e, data)
	}
	if err != nil {
		fault := explain(err)
		if len(p.secrets)+len(p.published) > 0 {
			fault.cause = withoutValues(fault.cause)
		}
		return nil, fault
	}
	return e.output.Bytes(), nil
}

// withoutValues cuts short the one error of text/template that quotes a value.
func withoutValues(cause string) string {
	const quoting = "range can't iterate over"
	if before, _, found := strings.Cut(cause, quoting); found {
		return before + quoting + " text"
	}
	return cause
}
