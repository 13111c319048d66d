package uplink

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/muster/muster/internal/wire"
)

// Enrol makes one attempt to trade the token for a certificate chain. A refusal is a *wire.Refusal.
func (d Dialer) Enrol(ctx context.Context, address string, enrolment wire.Enrolment) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	body, err := json.Marshal(enrolment)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+wire.EnrolPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := d.client().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, failure(response)
	}
	var enrolled wire.Enrolled
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&enrolled)
	return enrolled.Chain, err
}

func failure(response *http.Response) error {
	refusal := new(wire.Refusal)
	if response.StatusCode == http.StatusForbidden && json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(refusal) == nil {
		return refusal
	}
	return fmt.Errorf("it answered %s", response.Status)
}
