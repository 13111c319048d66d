package uplink

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/wire"
)

// Open makes one attempt to open the uplink, at any of the addresses. It returns that of its outcome. A refusal is a *wire.Refusal.
func (d Dialer) Open(ctx context.Context, addresses []string, certificate tls.Certificate) (conn *websocket.Conn, address string, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	address, err = d.ask(ctx, addresses, func(address string, client *http.Client) (err error) {
		conn, err = open(ctx, client, address)
		return err
	}, certificate)
	return conn, address, err
}

func open(ctx context.Context, client *http.Client, address string) (*websocket.Conn, error) {
	own := wire.SayProtocols(http.Header{})
	//nolint:bodyclose // the library closes it, and keeps its start in memory
	conn, response, err := websocket.Dial(ctx, "https://"+address+wire.UplinkPath, &websocket.DialOptions{HTTPClient: client, HTTPHeader: own})
	if response != nil && response.StatusCode == http.StatusForbidden {
		return nil, failure(response)
	} else if err != nil {
		return nil, err
	}
	if refusal := wire.CheckProtocols(own, response.Header); refusal != nil {
		_ = conn.CloseNow()
		return nil, refusal
	}
	return conn, nil
}

// Enrol is as Open, for an attempt to trade the token for a certificate chain.
func (d Dialer) Enrol(ctx context.Context, addresses []string, enrolment wire.Enrolment) (chain [][]byte, address string, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	body, err := json.Marshal(enrolment)
	if err != nil {
		return nil, "", err
	}
	var enrolled wire.Enrolled
	address, err = d.ask(ctx, addresses, func(address string, client *http.Client) error {
		return call(ctx, client, http.MethodPost, address+wire.EnrolPath, bytes.NewReader(body), func(answer io.Reader) error {
			return json.NewDecoder(io.LimitReader(answer, 1<<20)).Decode(&enrolled)
		})
	})
	return enrolled.Chain, address, err
}

func failure(response *http.Response) error {
	refusal := new(wire.Refusal)
	if response.StatusCode == http.StatusForbidden && json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(refusal) == nil {
		return refusal
	}
	return fmt.Errorf("it answered %s", response.Status)
}

const downloadTimeout = 10 * time.Minute

// Download makes one attempt to fetch the agent with this digest, and hands it to keep.
func (d Dialer) Download(ctx context.Context, address, digest string, keep func(digest string, binary io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	_, err := d.ask(ctx, []string{address}, func(address string, client *http.Client) error {
		return call(ctx, client, http.MethodGet, address+wire.AgentPath+digest, nil, func(binary io.Reader) error { return keep(digest, binary) })
	})
	return err
}

// call makes one request, and hands the body of a good answer to read.
func call(ctx context.Context, client *http.Client, method, target string, body io.Reader, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+target, body)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return failure(response)
	}
	return read(response.Body)
}
