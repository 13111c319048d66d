package reference

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// part matches a generated part of a page. All that is outside such parts is written by hand, and kept.
var part = regexp.MustCompile(`(?s)(<!-- make docs: (\S+) -->\n).*?(<!-- end -->)`)

func partNames(page string) []string {
	var names []string
	for _, match := range part.FindAllStringSubmatch(page, -1) {
		names = append(names, match[2])
	}
	return names
}

// withParts returns the page with new text in each of its generated parts.
func withParts(page string, texts map[string]string) (string, error) {
	if marked, made := slices.Sorted(slices.Values(partNames(page))), slices.Sorted(maps.Keys(texts)); !slices.Equal(marked, made) {
		return "", fmt.Errorf("its <!-- make docs: NAME --> marks are %q, and the code gives %q", marked, made)
	}
	return part.ReplaceAllStringFunc(page, func(old string) string {
		match := part.FindStringSubmatch(old)
		return match[1] + "\n" + texts[match[2]] + "\n" + match[3]
	}), nil
}

// keepCurrent fails unless the file is what render makes of it, or with write makes it so.
func keepCurrent(path string, write bool, render func(old string) (string, error)) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	want, err := render(string(old))
	switch {
	case err != nil:
		return fmt.Errorf("cannot make %s: %w", filepath.Base(path), err)
	case want == string(old):
		return nil
	case !write:
		return fmt.Errorf("%s is stale: run make docs", filepath.Base(path))
	}
	return os.WriteFile(path, []byte(want), 0o644)
}
