package yamldoc

import "fmt"

const maxValues = 500_000

var errValues = fmt.Errorf("the file has more than %d values, the limit, going by its commas, colons, dashes and brackets; check that it is the right file", maxValues)

// CheckCount refuses text that could hold too many values. It comes before parsing, as the parser has no limit, and takes some
// 200 bytes for a value that is written in one.
func CheckCount(data []byte) error {
	count := 0
	for i, c := range data {
		switch c {
		case ',', '[', '{':
			count++
		case ':', '-', '?':
			// Some of YAML's line breaks are beyond ASCII.
			if i+1 < len(data) && (data[i+1] <= ' ' || data[i+1] > '~') {
				count++
			}
		}
	}
	if count > maxValues {
		return errValues
	}
	return nil
}
