package text

const keptBytes = 8 << 10

// Last is a writer that keeps the end of a program's output.
type Last []byte

func (l *Last) Write(p []byte) (int, error) {
	*l = append(*l, p...)
	*l = (*l)[max(0, len(*l)-keptBytes):]
	return len(p), nil
}

// Lines returns the Tail of what was written.
func (l *Last) Lines(n int) []string { return Tail(string(*l), n) }
