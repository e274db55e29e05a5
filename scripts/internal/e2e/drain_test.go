//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/firn-id/firn/coordinator/storetest"
	"github.com/firn-id/firn/pkg/shortcode"
)

const threeCharacterCodes = 32 * 32 * 32

var errNoAnswer = errors.New("no answer")

// drain takes the codes of a three-character space from all nodes at once.
type drain struct {
	trio
	t     *testing.T
	space string

	mu    sync.Mutex
	codes []string
}

func (c trio) newDrain(t *testing.T, space string) *drain {
	createSpace(t, c.store, space, "--length", "3")
	return &drain{trio: c, t: t, space: space}
}

func (d *drain) add(codes []string) (total int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.codes = append(d.codes, codes...)
	return len(d.codes)
}

// takeFrom asks until there are goal codes in all, or the node has not even one left.
func (d *drain) takeFrom(n *node, count, goal int) error {
	for total := 0; total < goal && count > 0; {
		answer, err := n.Do(d.t.Context(), post(fmt.Sprintf("/codes/%s?count=%d", d.space, count), ""))
		switch codes := strings.Fields(string(answer.Body)); {
		case err != nil:
			return fmt.Errorf("%w: %w", errNoAnswer, err)
		case answer.HTTPStatus == http.StatusConflict:
			count /= 2
		case answer.HTTPStatus != http.StatusOK || len(codes) != count:
			return fmt.Errorf("%s answered a request for %d codes with %d %s", n.Name, count, answer.HTTPStatus, answer.Body)
		default:
			total = d.add(codes)
		}
	}
	return nil
}

// take runs two callers on each node. The victim, unless nil, is killed when the goal is reached,
// with its other caller still asking.
func (d *drain) take(goal int, victim *node) {
	var callers errgroup.Group
	for _, n := range d.nodes {
		callers.Go(func() error {
			err := d.takeFrom(n, 17, goal)
			if n == victim {
				err = errors.Join(err, n.Kill(d.t.Context()))
			}
			return err
		})
		callers.Go(func() error {
			if n != victim {
				return d.takeFrom(n, 100, goal) // more than a node reserves at a time
			}
			if err := d.takeFrom(n, 100, threeCharacterCodes); !errors.Is(err, errNoAnswer) {
				return err
			}
			return nil
		})
	}
	must(d.t, callers.Wait())
}

// finish takes the rest, and demands that no code came twice and that under 3% never came.
func (d *drain) finish(after string) {
	d.take(threeCharacterCodes+1, nil)
	for _, n := range d.nodes {
		must(d.t, d.takeFrom(n, 1, threeCharacterCodes+1)) // what one caller's failed batch gave back after the other had left
		ask(d.t, n, post("/codes/"+d.space, ""), http.StatusConflict, `"space_exhausted"`)
	}
	unissued := unblockedCodes(d.t)
	for _, code := range d.codes {
		if code = strings.ToLower(code); !unissued[code] {
			d.t.Fatalf("%q was issued twice, or is blocked or malformed", code)
		}
		delete(unissued, code)
	}
	percent := 100 * float64(len(unissued)) / threeCharacterCodes
	d.t.Logf("%d codes issued; %d (%.2f%%) lost after %s", len(d.codes), len(unissued), percent, after)
	if percent >= 3 {
		d.t.Error("want under 3% lost")
	}
}

func unblockedCodes(t *testing.T) map[string]bool {
	blocklist, err := shortcode.NewBlocklist()
	must(t, err)
	codes := map[string]bool{}
	for i := range threeCharacterCodes {
		code := []byte{shortcode.Alphabet[i>>10], shortcode.Alphabet[i>>5&31], shortcode.Alphabet[i&31]}
		if !blocklist.Blocks(code) {
			codes[string(code)] = true
		}
	}
	return codes
}

func (c trio) testDrainWithStops(t *testing.T) {
	d := c.newDrain(t, "stopped")
	d.take(threeCharacterCodes/2, nil)
	for _, n := range c.nodes {
		n.stop()
		if warnings := n.logged("70%"); len(warnings) > 0 {
			t.Errorf("a half-full space is called crowded: %q", warnings)
		}
	}
	for _, n := range c.nodes {
		n.start()
	}
	d.finish("a clean stop of all three nodes")

	must(t, lacks(succeed(t, slices.Concat([]string{"code", "list"}, c.store)...).stderr, "stopped has passed 70%"))
	must(t, storetest.Until(bounded(t), func() error {
		var warnings []string
		for _, n := range c.nodes {
			warnings = append(warnings, n.logged("70%")...)
		}
		return lacks(strings.Join(warnings, "\n"), `"warn"`, `"space":"stopped"`)
	}))
}

func (c trio) testDrainWithKills(t *testing.T) {
	d := c.newDrain(t, "killed")
	for i, victim := range c.nodes {
		d.take((i+1)*threeCharacterCodes/4, victim)
		victim.start()
	}
	d.finish("kill -9 of each node")
}
