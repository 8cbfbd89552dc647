// Package docs_test checks that the manual points only at what exists.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const checkout = "../.."

var (
	link    = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// A path from the top of the checkout, in backquotes.
	sourcePath = regexp.MustCompile("`((?:bench|ci|cmd|examples|internal|launch|mpilib|pmixsrv|rpmspec|slurmplugin|spank|test)/[\\w./-]*)`")
	fenced     = regexp.MustCompile("(?s)```.*?```")
	notInSlug  = regexp.MustCompile(`[^\w -]`)
)

func pages(t *testing.T) []string {
	t.Helper()
	top, _ := filepath.Glob(checkout + "/*.md") // the patterns are well formed
	manual, _ := filepath.Glob(checkout + "/docs/*/*.md")
	if len(top) == 0 || len(manual) == 0 {
		t.Fatal("found no pages")
	}
	return append(top, manual...)
}

func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return fenced.ReplaceAllString(string(text), "")
}

func anchors(text string) (slugs []string) {
	for _, m := range heading.FindAllStringSubmatch(text, -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return slugs
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, m := range link.FindAllStringSubmatch(prose(t, page), -1) {
			file, anchor, _ := strings.Cut(m[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(prose(t, target)), anchor) {
				t.Errorf("%s: no heading for %s", page, m[1])
			}
		}
	}
}

func TestCitedSourceFilesExist(t *testing.T) {
	for _, page := range pages(t) {
		for _, m := range sourcePath.FindAllStringSubmatch(prose(t, page), -1) {
			if _, err := os.Stat(filepath.Join(checkout, m[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
