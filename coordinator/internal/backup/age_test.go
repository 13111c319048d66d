package backup

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"
)

func newKey(t *testing.T) *age.X25519Identity {
	key, err := age.GenerateX25519Identity()
	must(t, err)
	return key
}

func saved(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "keys.txt")
	must(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	key := newKey(t)
	utf16 := func(s string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		must(t, err)
		return encoded
	}
	for name, save := range map[string]func(string) string{
		"plain":   func(line string) string { return "# a comment\n" + line },
		"Notepad": func(line string) string { return "\ufeff" + line + "\r\n\r\n" },
		"pasted":  func(line string) string { return "  " + line + " \t\n" },
		"UTF-16":  func(line string) string { return utf16(line + "\r\n") },
	} {
		recipients, err := ParseRecipients([]string{newKey(t).Recipient().String(), saved(t, save(key.Recipient().String()))})
		must(t, err)
		identities, err := ReadIdentities([]string{saved(t, save(key.String()))})
		must(t, err)
		sealed, err := recipients.Encrypt(sound(t))
		must(t, err)
		if _, err := Restore(bytes.NewReader(sealed), Request{StateDir: t.TempDir(), Now: taken, Identities: identities}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAMistakeWithAKeyIsNamedAndShowsNoSecret(t *testing.T) {
	key := newKey(t)
	private, public := key.String(), key.Recipient().String()
	recipients := func(given string) error { _, err := ParseRecipients([]string{given}); return err }
	identities := func(given string) error { _, err := ReadIdentities([]string{given}); return err }
	for says, err := range map[string]error{
		"a recipient holds a private key":       recipients(private),
		"keys.txt holds a private key":          recipients(saved(t, "# public key: "+public+"\n"+private)),
		"as age-keygen prints them":             recipients(public[:len(public)-1]),
		"neither a key that starts with age1":   recipients("ssh-ed25519 AAAA"),
		"takes the path of a file":              identities(private),
		"is not a file of private age keys":     identities(saved(t, public)),
		"is damaged: give the one that age-key": identities(saved(t, private[:len(private)-1])),
	} {
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), private[20:40]) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestAnEncryptedBackupThatCannotBeOpenedChangesNothing(t *testing.T) {
	key := newKey(t)
	sealed, err := Recipients{key.Recipient()}.Encrypt(sound(t))
	must(t, err)
	flipped := bytes.Clone(sealed)
	flipped[len(flipped)-1] ^= 1
	for says, test := range map[string]struct {
		file []byte
		keys Identities
	}{
		"pass --identity with the file": {sealed, nil},
		"encrypted for another key":     {sealed, Identities{newKey(t)}},
		"damaged":                       {flipped, Identities{key}},
		"is damaged":                    {sealed[:len(sealed)-20], Identities{key}},
	} {
		dir := t.TempDir()
		_, err := Restore(bytes.NewReader(test.file), Request{StateDir: filepath.Join(dir, "state"), Now: taken, Identities: test.keys})
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), says) || len(left) > 0 {
			t.Errorf("got %v, and %v is left; want %q", err, left, says)
		}
	}
}
