// Package steptest runs a step without the runner.
package steptest

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/muster/muster/agent/internal/step"
	"github.com/muster/muster/internal/wire"
)

// Job is a step.Job that keeps what it is told. The zero value is ready for use.
type Job struct {
	// Memory is what Remember stored. Read and set it only while the step is not running.
	Memory []byte

	mu            sync.Mutex // guards all below
	log           strings.Builder
	waiting, note string
	directory     *wire.Directory
	wake          chan struct{}
}

var _ step.Job = (*Job)(nil)

func (j *Job) locked(f func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	f()
}

func (j *Job) Write(p []byte) (int, error) {
	j.locked(func() { j.log.Write(p) })
	return len(p), nil
}

// Waiting implements step.Job.
func (j *Job) Waiting(format string, args ...any) {
	j.locked(func() { j.waiting = fmt.Sprintf(format, args...) })
}

// Working implements step.Job.
func (j *Job) Working() { j.Waiting("") }

// Note implements step.Job.
func (j *Job) Note(format string, args ...any) {
	j.locked(func() { j.note = fmt.Sprintf(format, args...) })
}

// Directory implements step.Job.
func (j *Job) Directory() (directory *wire.Directory) {
	j.locked(func() { directory = j.directory })
	return directory
}

// Wake implements step.Job.
func (j *Job) Wake() <-chan struct{} { return j.bell() }

func (j *Job) bell() (wake chan struct{}) {
	j.locked(func() {
		if j.wake == nil {
			j.wake = make(chan struct{}, 1)
		}
		wake = j.wake
	})
	return wake
}

// Remember implements step.Job.
func (j *Job) Remember(v any) (err error) {
	j.locked(func() { j.Memory, err = json.Marshal(v) })
	return err
}

// Recall implements step.Job.
func (j *Job) Recall(v any) (err error) {
	j.locked(func() {
		if j.Memory != nil {
			err = json.Unmarshal(j.Memory, v)
		}
	})
	return err
}

// SetUnits implements step.Job.
func (*Job) SetUnits([]step.Unit) {}

// SetDirectory gives the step a new directory, and wakes it.
func (j *Job) SetDirectory(directory *wire.Directory) {
	j.locked(func() { j.directory = directory })
	select {
	case j.bell() <- struct{}{}:
	default:
	}
}

// Log returns all that the step has written.
func (j *Job) Log() (log string) {
	j.locked(func() { log = j.log.String() })
	return log
}

// WaitingFor returns what the step says that it waits for, or "".
func (j *Job) WaitingFor() (what string) {
	j.locked(func() { what = j.waiting })
	return what
}

// Noted returns the step's last note.
func (j *Job) Noted() (note string) {
	j.locked(func() { note = j.note })
	return note
}
