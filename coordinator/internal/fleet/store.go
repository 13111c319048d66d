package fleet

import (
	"github.com/muster/muster/coordinator/internal/events"
	"github.com/muster/muster/coordinator/internal/store"
)

// Store is what a fleet needs of a *store.Store.
type Store interface {
	events.Store
	Write(changed store.Contents) error
}
