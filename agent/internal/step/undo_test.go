package step

import (
	"context"
	"errors"
	"testing"

	"github.com/muster/muster/internal/wire"
)

// withUndo restarts the bench as an agent whose first step has an Undo.
func (b *bench) withUndo() {
	b.undo = func(ctx context.Context, _ Input, job Job) error { return b.run(ctx, job, "undo", "") }
	b.restart()
}

func TestAStepThatLeavesTheRoleIsUndoneOnce(t *testing.T) {
	test(t, func(b *bench) {
		b.withUndo()
		b.assign("", "x", 0)
		b.expect(wire.Ready, "second=x")
		b.assign("a", "x", 0)
		b.expect(wire.Ready, "first=a")
		b.assign("", "x", 0)
		if status := b.expect(wire.Ready, "undo="); len(status.Steps) != 1 {
			b.Errorf("the steps are %v, want only the second", status.Steps)
		}
		b.restart()
		b.assign("", "x", 0)
		b.expect(wire.Ready, "")
		b.assign("a", "x", 0)
		b.expect(wire.Ready, "first=a")
	})
}

func TestAKilledStepIsUndoneAndSoIsAKilledUndo(t *testing.T) {
	hang := func(ctx context.Context, _ Job) error {
		<-ctx.Done()
		return ctx.Err()
	}
	test(t, func(b *bench) {
		b.withUndo()
		b.set("first", hang)
		b.set("undo", hang)
		b.assign("a", "", 0)
		b.expect(wire.Configuring, "first=a")
		b.restart()
		b.assign("", "", 0)
		b.expect(wire.Configuring, "undo=")
		b.restart()
		b.set("undo", func(context.Context, Job) error { return errors.New("read-only") })
		b.assign("", "", 0)
		b.expect(wire.Failed, "undo=")
		b.set("undo", nil)
		b.assign("", "", 1)
		b.expect(wire.Ready, "undo=")
	})
}

func TestAnUpgradeUndoesOnlyWhatLeavesTheRoleAfterIt(t *testing.T) {
	for atUpgrade, want := range map[string]string{"a": "undo=", "": ""} {
		test(t, func(b *bench) {
			b.assign("a", "", 0)
			b.expect(wire.Ready, "first=a")
			b.withUndo()
			b.assign(atUpgrade, "", 0)
			b.expect(wire.Ready, "")
			b.restart()
			b.assign("", "", 0)
			b.expect(wire.Ready, want)
		})
	}
}

func TestAStepThatUndoesAnEarlierOneNeedNotHaveBeenReached(t *testing.T) {
	test(t, func(b *bench) {
		b.undoEarlier = func(ctx context.Context, _ Input, job Job) error { return b.run(ctx, job, "undo", "") }
		b.restart()
		b.set("first", hang)
		b.assign("a", "x", 0)
		b.expect(wire.Configuring, "first=a")
		b.restart()
		b.assign("", "", 0)
		b.expect(wire.Ready, "undo=")
	})
}
