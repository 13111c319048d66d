// Package userdata builds the cloud-init multipart from which a new server installs its agent. It does no I/O.
package userdata

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	cloudinit "github.com/muster/muster/cloud-init"
	"github.com/muster/muster/coordinator/internal/release"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/systemd"
)

const (
	// novaLimit is the most user-data that Nova takes, in base64.
	novaLimit = 65535
	// maxHostname is the longest host name that Linux takes.
	maxHostname = 64
)

// Input is what differs from one node's user-data to another's.
type Input struct {
	Config wire.AgentConfig
	// Domain follows the node's name in its FQDN.
	Domain string
	// Agent is what the node installs, and AgentFrom where it gets that.
	Agent     release.Release
	AgentFrom cluster.AgentSource
	// SSHUser replaces the image's default user. Without one, SSHKeys go to that user.
	SSHUser string
	SSHKeys []string
	// Files are the operator's parts, in order.
	Files []File
}

var (
	hostPort = text.NewPattern(`^([\w.-]+|\[[0-9A-Fa-f:.]+\]):\d+$`)

	// Go's ASCII quoting is also YAML's, and keeps every part to 7 bits.
	templates = template.Must(template.New("").Funcs(template.FuncMap{"yaml": strconv.QuoteToASCII}).ParseFS(cloudinit.Parts, "*"))

	// A compressor's tables take about a megabyte, which a large cluster would otherwise allocate for each node.
	compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
)

// values are the templates'. None can hold a line that would end a here-document.
type values struct {
	Input
	ConfigPath, ConfigJSON, RootCA, AgentSource, AgentUnit, FQDN string
	// HasParts says that the operator's files hold something.
	HasParts bool
}

// The file names of muster's own parts. handler.py knows the first, and cloud-init runs scripts in the order of their names.
const (
	configName  = "muster.yaml"
	setupName   = "00-muster-setup.sh"
	handlerName = "muster-handler.py"
)

// Build returns a node's user-data, gzipped. The same input gives the same bytes.
func Build(in Input) ([]byte, error) {
	data, err := build(in)
	if err != nil {
		return nil, fmt.Errorf("cannot build the user-data of node %s: %w", in.Config.Node, err)
	}
	return data, nil
}

func build(in Input) ([]byte, error) {
	v, err := prepare(in)
	if err != nil {
		return nil, err
	}
	bodies, err := render(v)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	if err := errors.Join(writeMessage(compressor, bodies), compressor.Close()); err != nil {
		return nil, err
	}
	return packed.Bytes(), checkSize(packed.Bytes(), 0)
}

// spare is room for what differs between a role's nodes: their names, and how well their tokens compress.
const spare = 256

// CheckRoom says whether every node of a role will fit, given what Build returned for one of them.
func CheckRoom(packed []byte) error {
	if err := checkSize(packed, spare); err != nil {
		return fmt.Errorf("its user-data leaves no room for the differences between nodes: %w", err)
	}
	return nil
}

func checkSize(packed []byte, spare int) error {
	if size := base64.StdEncoding.EncodedLen(len(packed)) + spare; size > novaLimit {
		return fmt.Errorf("it is %d bytes once compressed and in base64, and Nova takes %d; "+
			"shorten userData or sshKeys, or move large files to a hook or an Ignition config", size, novaLimit)
	}
	return nil
}

func prepare(in Input) (values, error) {
	root, _ := pem.Decode([]byte(in.Config.RootCA))
	if root == nil || root.Type != "CERTIFICATE" {
		return values{}, errors.New("the root certificate is not PEM")
	}
	for _, address := range in.Config.Coordinators() {
		if !hostPort.MatchString(address) {
			return values{}, fmt.Errorf("the coordinator's address %q is not host:port", address)
		}
	}
	source, err := agentSource(in)
	if err != nil {
		return values{}, err
	}
	config, err := json.Marshal(in.Config)
	return values{
		Input:       in,
		FQDN:        fqdn(in.Config.Node, in.Domain),
		ConfigPath:  wire.AgentConfigPath,
		ConfigJSON:  string(config),
		RootCA:      strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: root.Type, Bytes: root.Bytes}))),
		AgentSource: source,
		AgentUnit:   strings.TrimSpace(systemd.AgentUnit),
	}, err
}

// fqdn gives the name alone when the whole is too long for a host name. The RHEL family makes the FQDN the host name,
// and before cloud-init 21.2 cannot be told not to.
func fqdn(node, domain string) string {
	if whole := node + "." + domain; domain != "" && len(whole) <= maxHostname {
		return whole
	}
	return node
}

// render returns the parts in order. The handler must come before the operator's, and muster's cloud-config after them.
func render(v values) ([]body, error) {
	parts, err := unpackFiles(v.Files)
	if err != nil {
		return nil, err
	}
	v.HasParts = len(parts) > 0
	if v.HasParts {
		parts = slices.Insert(parts, 0, body{filename: handlerName, mediaType: partHandler, data: cloudinit.Handler})
	}
	var setup, config bytes.Buffer
	err = errors.Join(templates.ExecuteTemplate(&setup, "setup.sh", v), templates.ExecuteTemplate(&config, "config.yaml.tmpl", v))
	return append(parts,
		body{filename: setupName, mediaType: shellScript, data: setup.Bytes()},
		body{filename: configName, mediaType: cloudConfig, data: config.Bytes()},
	), err
}

// writeMessage writes the parts as one multipart.
func writeMessage(message io.Writer, bodies []body) error {
	digest := sha256.New()
	for _, b := range bodies {
		digest.Write(b.data)
	}
	writer := multipart.NewWriter(message)
	// No part can hold its own digest.
	if err := writer.SetBoundary(fmt.Sprintf("muster-%.16x", digest.Sum(nil))); err != nil {
		return err
	}
	fmt.Fprintf(message, "MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=%q\r\n\r\n", writer.Boundary())
	for _, b := range bodies {
		header, data := b.header()
		w, err := writer.CreatePart(header)
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return err
		}
	}
	return writer.Close()
}

var sourceFormat = text.NewPattern(`^[a-z]+ [\w.+~-]+( https://\S+)+(\n\w+ (binary|rpm|deb) [0-9a-f]{64})+$`)

// agentSource returns the file from which install.sh picks what suits the node.
func agentSource(in Input) (string, error) {
	var source strings.Builder
	fmt.Fprintf(&source, "%s %s", cmp.Or(in.AgentFrom, cluster.FromCoordinator), in.Agent.Version)
	for _, address := range in.Config.Coordinators() {
		fmt.Fprintf(&source, " https://%s%s", address, wire.AgentPath)
	}
	for _, arch := range in.Agent.Architectures() {
		files := in.Agent.Files[arch]
		if in.AgentFrom == cluster.FromRepository && files.RPM == "" && files.Deb == "" {
			return "", errors.New("agentFrom is repository, but the cluster's agent came from no package: " +
				"install muster from one, or remove agentFrom")
		}
		for _, file := range [][2]string{{"binary", files.Binary}, {"rpm", files.RPM}, {"deb", files.Deb}} {
			if file[1] != "" {
				fmt.Fprintf(&source, "\n%s %s %s", arch, file[0], file[1])
			}
		}
	}
	if !sourceFormat.MatchString(source.String()) {
		return "", fmt.Errorf("the agent %q needs a version, and a SHA-256 in hex for each file", in.Agent.Version)
	}
	return source.String(), nil
}
