package cli

import (
	"errors"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/coordinator/internal/page"
	"github.com/muster/muster/pkg/client"
)

func pageCommand() *cobra.Command {
	return &cobra.Command{Use: "page", Short: "Print the address of the status page", Args: cobra.NoArgs,
		Long: "Print the address of the read-only status page. It ends in a key, which lasts until the daemon stops.\n" +
			"With --context, this command serves the page on this machine's loopback, until you interrupt it.",
		RunE: func(command *cobra.Command, _ []string) error {
			address, err := program.Call(command, api.Page, api.None{})
			if err != nil {
				return err
			} else if program.ContextFile(command) != "" {
				return relayPage(command)
			}
			return printf(command, "%s\n", address.URL)
		}}
}

// relayPage spares the browser the credential.
func relayPage(command *cobra.Command) error {
	server, err := page.Listen(page.DefaultAddress, relay{program.Client(command)})
	if err != nil {
		return err
	}
	defer server.Close()
	go server.Serve()
	if err := printf(command, "%s\n", server.URL); err != nil {
		return err
	}
	command.PrintErrln("The page is there until you interrupt this command.")
	<-command.Context().Done()
	return nil
}

// relay passes on the few routes that the page lets through.
type relay struct{ daemon *client.Client }

func (to relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Pattern == api.Metrics.Pattern { // it needs no key, and so would lend the credential to every account on this machine
		http.NotFound(w, r)
		return
	}
	err := to.daemon.Stream(r.Context(), http.MethodGet, r.URL.RequestURI(), nil, func(answer io.Reader) error {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.Copy(w, answer) // the page asks again after half an answer
		return nil
	})
	if refusal, refused := errors.AsType[*client.Error](err); refused {
		http.Error(w, refusal.Message, refusal.Status)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}
