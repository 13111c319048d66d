package fakecloud

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
)

// RoundTrip serves a request without a network.
func (c *Cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	served := *r
	served.Body = cmp.Or[io.ReadCloser](r.Body, http.NoBody)
	defer served.Body.Close()
	recorder := httptest.NewRecorder()
	if !c.serve(recorder, &served) {
		return nil, io.ErrUnexpectedEOF
	}
	response := recorder.Result()
	response.Request = r
	return response, nil
}
