//go:build real

package page_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/muster/muster/test/harness"
)

var pictures = flag.String("pictures", "", "keep screenshots in this directory")

func TestMain(m *testing.M) { os.Exit(harness.Main(m, harness.Static)) }

// tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	errors []string
}

func open(t *testing.T, url string) *tab {
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	// The browser may resolve no name, so whatever it would ask of its makers stays here.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &tab{t: t, ctx: ctx}
	b.do(chromedp.EmulateViewport(1360, 1040))
	console := chromedp.Console(ctx)
	go func() {
		for message, err := range console {
			if err == nil {
				b.mu.Lock()
				b.errors = append(b.errors, message.Text)
				b.mu.Unlock()
			}
		}
	}()
	b.do(chromedp.Navigate(url))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

func (b *tab) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// await waits until an expression's value contains a text.
func (b *tab) await(expression, part string) {
	b.t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for ; !strings.Contains(b.eval(expression), part); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s never had %q; it is %q", expression, part, b.eval(expression))
		}
	}
}

func (b *tab) awaitText(selector, part string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.innerText", selector), part)
}

func (b *tab) check(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// checkQuiet fails on any exception, failed load or breach of the content policy so far.
func (b *tab) checkQuiet() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.errors) > 0 {
		b.t.Errorf("the browser's console has %q", b.errors)
	}
}

// shoot shows the page in light and in dark, and checks that they differ.
func (b *tab) shoot(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		if err != nil {
			b.t.Fatal(err)
		}
		backgrounds[b.eval("getComputedStyle(document.body).backgroundColor")] = true
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err == nil && *pictures != "" {
			err = os.WriteFile(filepath.Join(*pictures, name+"-"+scheme+".png"), picture, 0o644)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
	if len(backgrounds) != 2 {
		b.t.Errorf("light and dark have the backgrounds %v", backgrounds)
	}
}
