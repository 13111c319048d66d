package fetch

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	"github.com/vincent-petithory/dataurl"
)

// request asks for one resource.
type request struct {
	types.Resource
	limit int
	// config is set for a config, which muster's endpoint may give. With onlyMuster, no other server may.
	config, onlyMuster bool
}

// origin is who gave a resource.
type origin int

const (
	inline origin = iota
	musterEndpoint
	otherServer
)

// get returns a resource decompressed and verified. The bytes are never nil.
func (l *loader) get(ctx context.Context, r request) (data []byte, from origin, err error) {
	switch scheme, rest, _ := strings.Cut(*r.Source, ":"); strings.ToLower(scheme) {
	case "":
		data = []byte{}
	case "data":
		data, err = decode("data:" + rest)
	default:
		if r.config && l.Node != nil && l.Node.Stored != nil {
			data, from = l.Node.Stored(*r.Source), musterEndpoint
		}
		if data == nil {
			data, from, err = l.download(ctx, r)
		}
	}
	if err == nil && util.NotEmpty(r.Compression) {
		data, err = l.gunzip(data, r.limit)
	}
	if err == nil {
		err = verify(data, r.Verification)
	}
	l.room -= len(data)
	if err == nil && l.room < 0 {
		err = errNoRoom
	}
	if err != nil {
		return nil, from, failure(*r.Source, err)
	}
	return data, from, nil
}

func decode(source string) ([]byte, error) {
	decoded, err := dataurl.DecodeString(source)
	if err != nil {
		return nil, errors.New("it is malformed") // The library's message quotes the data.
	}
	return append([]byte{}, decoded.Data...), nil
}

// gunzip measures first, so that what is too large takes no memory, and the rest no more than its size.
func (l *loader) gunzip(packed []byte, limit int) ([]byte, error) {
	var size int64
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		size, err = io.Copy(io.Discard, l.limited(reader, limit))
	}
	err = cmp.Or(l.checkSize(size, limit), err)
	if err != nil {
		return nil, fmt.Errorf("cannot decompress it: %w", err)
	}
	data := make([]byte, size)
	err = reader.Reset(bytes.NewReader(packed))
	if err == nil {
		_, err = io.ReadFull(reader, data)
	}
	return data, err
}

var errNoRoom = fmt.Errorf("the config and its files come to more than %d MiB, the limit; have a unit download the large ones", maxTotalSize>>20)

// limited gives one byte more than checkSize allows.
func (l *loader) limited(reader io.Reader, limit int) io.Reader {
	return io.LimitReader(reader, int64(min(limit, l.room))+1)
}

func (l *loader) checkSize(size int64, limit int) error {
	switch {
	case size > int64(limit):
		return fmt.Errorf("it is larger than the limit of %d MiB; check that it is the right one, or have a unit download it", limit>>20)
	case size > int64(l.room):
		return errNoRoom
	}
	return nil
}

func verify(data []byte, verification types.Verification) error {
	function, want, err := verification.HashParts()
	if err != nil || function == "" {
		return err
	}
	hash := sha512.New()
	if function == "sha256" {
		hash = sha256.New()
	}
	hash.Write(data)
	if !strings.EqualFold(hex.EncodeToString(hash.Sum(nil)), want) {
		return fmt.Errorf("its %s hash is not the one in the config", function)
	}
	return nil
}

// adopt takes on a config's settings for later requests.
func (l *loader) adopt(ctx context.Context, own types.Ignition) error {
	l.timeouts.HTTPResponseHeaders = cmp.Or(own.Timeouts.HTTPResponseHeaders, l.timeouts.HTTPResponseHeaders)
	l.timeouts.HTTPTotal = cmp.Or(own.Timeouts.HTTPTotal, l.timeouts.HTTPTotal)
	l.proxy.HTTPProxy = cmp.Or(own.Proxy.HTTPProxy, l.proxy.HTTPProxy)
	l.proxy.HTTPSProxy = cmp.Or(own.Proxy.HTTPSProxy, l.proxy.HTTPSProxy)
	l.proxy.NoProxy = append(l.proxy.NoProxy, own.Proxy.NoProxy...)
	for _, resource := range own.Security.TLS.CertificateAuthorities {
		pem, _, err := l.get(ctx, request{Resource: resource, limit: maxCASize})
		if err != nil {
			return fmt.Errorf("cannot get a certificate authority: %w", err)
		}
		if len(l.cas)-len(l.CA)+len(pem) > maxCASize {
			return fmt.Errorf("the certificate authorities come to more than %d MiB, the limit; name fewer", maxCASize>>20)
		}
		if err := l.trust(pem); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) trust(pem []byte) error {
	if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return errors.New("cannot use a certificate authority: it holds no PEM certificate")
	}
	l.cas = append(append(l.cas, pem...), '\n')
	return nil
}

func fillUnits(units []types.Unit, complete func(string) string) {
	fill := func(contents *string) {
		if contents != nil {
			*contents = complete(*contents)
		}
	}
	for _, unit := range units {
		fill(unit.Contents)
		for _, dropin := range unit.Dropins {
			fill(dropin.Contents)
		}
	}
}
