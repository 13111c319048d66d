package backup

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"

	"github.com/muster/muster/internal/text"
)

const (
	// ageIntro begins every file that age has encrypted.
	ageIntro   = "age-encryption.org/"
	maxKeyFile = 1 << 20
)

var errEncrypted = errors.New("it is encrypted: pass --identity with the file of an age key")

// Recipients are the public keys that can open a backup.
type Recipients []age.Recipient

// ParseRecipients takes public keys, and the paths of files that list some.
func ParseRecipients(given []string) (all Recipients, err error) {
	for _, one := range given {
		one = strings.TrimSpace(one)
		list, from := []byte(one), "a recipient"
		if !strings.HasPrefix(one, "age1") && !isPrivate(list) {
			from = one
			list, err = readKeys(one)
			if err != nil {
				return nil, fmt.Errorf("a recipient is neither a key that starts with age1 nor a file of such keys: %w", err)
			}
		}
		if isPrivate(list) {
			return nil, fmt.Errorf("%s holds a private key: give the public one, which age-keygen -y prints, and keep the other off this machine", from)
		}
		parsed, err := age.ParseRecipients(bytes.NewReader(list))
		if err != nil {
			return nil, fmt.Errorf("cannot use %s (%w): give public keys as age-keygen prints them, one to a line", from, err)
		}
		all = append(all, parsed...)
	}
	if len(all) > 0 {
		_, err = all.Encrypt(nil) // some kinds of key do not go together
	}
	return all, err
}

func isPrivate(keys []byte) bool {
	return bytes.Contains(bytes.ToUpper(keys), []byte("AGE-SECRET-KEY-"))
}

// readKeys returns a file's lines without the spaces that a paste leaves around them.
func readKeys(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if len(data) > maxKeyFile {
		return nil, fmt.Errorf("%s is larger than %d MiB, the limit", path, maxKeyFile>>20)
	} else if err != nil {
		return nil, err
	}
	data, err = text.Saved(data)
	var keys []byte
	for line := range bytes.Lines(data) {
		keys = append(append(keys, bytes.TrimSpace(line)...), '\n')
	}
	return keys, err
}

// Encrypt returns a file that the program age can open too.
func (r Recipients) Encrypt(plain []byte) ([]byte, error) {
	var sealed bytes.Buffer
	sealed.Grow(len(plain) + len(plain)/1000 + 4<<10)
	w, err := age.Encrypt(&sealed, r...)
	if err != nil {
		return nil, fmt.Errorf("cannot encrypt for those recipients: %w", err)
	}
	_, err = w.Write(plain)
	err = errors.Join(err, w.Close())
	return sealed.Bytes(), err
}

// Identities are the private keys to try on a backup.
type Identities []age.Identity

// ReadIdentities reads files as age-keygen writes them.
func ReadIdentities(paths []string) (all Identities, err error) {
	for _, path := range paths {
		if isPrivate([]byte(path)) {
			return nil, errors.New("--identity takes the path of a file, since others can read a command's arguments: put the key in one")
		}
		keys, err := readKeys(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the identity: %w", err)
		}
		// The parser's error is left out, as it may quote the key.
		parsed, err := age.ParseIdentities(bytes.NewReader(keys))
		if err != nil {
			return nil, fmt.Errorf("%s is not a file of private age keys, or is damaged: give the one that age-keygen wrote", path)
		}
		all = append(all, parsed...)
	}
	return all, nil
}

// open returns the contents of a backup, whether or not it is encrypted.
func (ids Identities) open(from io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(from)
	if start, _ := buffered.Peek(len(ageIntro)); strings.HasPrefix(string(start), "-----BEGIN AGE") {
		return nil, errors.New("it is in age's text form: turn it back with age --decrypt")
	} else if string(start) != ageIntro {
		return buffered, nil
	} else if len(ids) == 0 {
		return nil, errEncrypted
	}
	plain, err := age.Decrypt(buffered, ids...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, errors.New("it is encrypted for another key: pass --identity with the private key of one of its recipients")
	} else if err != nil {
		return nil, damaged(err)
	}
	return plain, nil
}
