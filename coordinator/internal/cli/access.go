package cli

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/coordinator/internal/api"
	"github.com/muster/muster/coordinator/internal/cli/program"
	"github.com/muster/muster/internal/output"
	"github.com/muster/muster/internal/setting"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/pkg/client"
)

func accessCommand() *cobra.Command {
	command := &cobra.Command{Use: "access", Short: "Say who may use the cluster from another machine", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(addAccessCommand(), listAccessCommand(), refreshAccessCommand(),
		eachCredential(api.RevokeAccess, "revoke", "End credentials, and the calls that they have under way"),
		eachCredential(api.ConfirmAccess, "confirm", "Let in again credentials that a restore has suspended"))
	return command
}

func addAccessCommand() *cobra.Command {
	command := &cobra.Command{Use: "add NAME --role reader|operator|admin", Short: "Make a credential, and print its context file", Args: cobra.ExactArgs(1),
		Long: "Make a key, let it in under NAME, and print a context file for --context. Only that file has the key, so keep it secret.\n" +
			"A reader sees nodes, events and the page. An operator also changes the cluster, and so is root on every node.\n" +
			"An admin also manages access, keys and backups.",
		Example: "  muster access add alice --role operator > alice.json"}
	var request api.AccessRequest
	flags := command.Flags()
	flags.StringVar((*string)(&request.Role), "role", "", "reader, operator or admin")
	lifetime := flags.String("expires", "90d", "how long it lasts, as in 30d or 8h; at most 366d")
	flags.BoolVar(&request.Reissue, "reissue", false, "end the credential that NAME has")
	command.RunE = func(command *cobra.Command, args []string) error {
		if request.Role == "" {
			return errors.New("say what it may do: --role reader, --role operator or --role admin")
		} else if strings.Trim(args[0], ".") == "" {
			return errors.New("give a name, with a letter or digit first")
		}
		lasts, err := parseLifetime(*lifetime)
		if err != nil {
			return fmt.Errorf("cannot use --expires %q: write days as in 30d, or hours as in 8h", *lifetime)
		}
		if err := program.KeepPrivate(command.OutOrStdout()); err != nil {
			return fmt.Errorf("others could read the context file: %w; write to a file of your own", err)
		}
		file, key, err := newContext(args[0])
		if err != nil {
			return err
		}
		request.Name, request.Key, request.Lifetime = args[0], key, setting.Duration(lasts)
		grant, err := program.Call(command, api.AddAccess, request)
		if err != nil {
			return err
		}
		if err := writeContext(command.OutOrStdout(), file, grant); err != nil {
			return fmt.Errorf("the credential is made, and its key is lost (%w): run this again with --reissue", err)
		}
		return nil
	}
	return command
}

func parseLifetime(written string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(written, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(written)
}

// newContext makes a key, and returns its fingerprint. TLS needs a certificate to carry it, which signs itself and never ends.
func newContext(name string) (file *client.Context, fingerprint string, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, privateErr := x509.MarshalPKCS8PrivateKey(key)
	public, publicErr := x509.MarshalPKIXPublicKey(key.Public())
	return &client.Context{
		Version:     1,
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}, wire.Fingerprint(public), errors.Join(certificateErr, privateErr, publicErr)
}

// writeContext keeps the addresses that a file has, since a standby may be down and a user may have added one.
func writeContext(w io.Writer, file *client.Context, grant api.Grant) error {
	file.Name, file.Role, file.Expires, file.RootCA = grant.Name, string(grant.Role), grant.Expires, grant.RootCA
	others := slices.DeleteFunc(file.Addresses, func(address string) bool { return slices.Contains(grant.Addresses, address) })
	file.Addresses = append(grant.Addresses, others...)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(file)
}

func refreshAccessCommand() *cobra.Command {
	return &cobra.Command{Use: "refresh", Short: "Bring your context file up to date", Args: cobra.NoArgs,
		Long: "Rewrite the file of --context with the present root CA and the address of each coordinator. Its key and its end stay.",
		RunE: func(command *cobra.Command, _ []string) error {
			if program.ContextFile(command) == "" {
				return errors.New("there is no context file to refresh: pass --context")
			}
			path, err := filepath.EvalSymlinks(program.ContextFile(command))
			if err != nil {
				return err
			}
			file, err := client.LoadContext(path)
			if err != nil {
				return err
			}
			// The daemon is asked only once the file is known to be writable, since it takes that for done.
			err = program.WritePrivate(path, func(w io.Writer) error {
				grant, err := program.Call(command, api.RefreshAccess, api.None{})
				if err != nil {
					return err
				}
				return writeContext(w, file, grant)
			})
			if err != nil {
				return fmt.Errorf("cannot refresh %s: %w", path, err)
			}
			return printf(command, "%s\n", program.Printable(path+" has the present root CA, and the addresses "+strings.Join(file.Addresses, ", ")+"."))
		}}
}

func listAccessCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the credentials", Args: cobra.NoArgs}
	format := output.Flag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return show(command, api.ListAccess, api.None{}, *format, func(w io.Writer, all []api.Credential) {
			fmt.Fprintln(w, "NAME\tROLE\tSTATE\tEXPIRES")
			for _, c := range all {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", c.Name, c.Role, c.State, c.Expires.Local().Format(time.DateTime))
			}
		})
	}
	return command
}

// eachCredential goes on after a refusal, so that one mistyped name leaves no other credential alive.
func eachCredential(route api.Route[api.AccessName, api.Message], verb, does string) *cobra.Command {
	return &cobra.Command{Use: verb + " NAME...", Short: does, Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, names []string) (err error) {
			for _, name := range names {
				err = errors.Join(err, say(command, route, api.AccessName{Name: name}))
			}
			return err
		}}
}
