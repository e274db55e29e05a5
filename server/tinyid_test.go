package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/firn-id/firn/pkg/errcode"
	"github.com/firn-id/firn/pkg/segment"
)

func TestTinyidRoutes(t *testing.T) {
	backend, source := withCounters(t, plainTag("order", 100), plainTag("whole", 100), plainTag("cold", 100),
		segment.Tag{Name: "last", Next: math.MaxInt64 - 100, Step: 100, Delta: 1})
	s := bind(t).runOn(backend)
	const get = "GET /tinyid/id/"
	s.do(get+"nextId?bizType=order&token=any").wantBody(`{"data":[1],"code":200,"message":""}`).wantHeader("Content-Type", contentTypeJSON)
	s.do(get + "nextId?bizType=order&batchSize=2").wantBody(`{"data":[2,3],"code":200,"message":""}`)
	s.do(get + "nextId?bizType=order&batchSize=0").wantBody(`{"data":[],"code":200,"message":""}`)
	s.do(get + "nextIdSimple?bizType=order&batchSize=").wantBody("4")
	const form = "bizType=order&batchSize=3"
	s.send(request("POST /tinyid/id/nextIdSimple", "Content-Type: application/x-www-form-urlencoded;charset=UTF-8",
		fmt.Sprint("Content-Length: ", len(form))) + form).receive("POST").wantBody("5,6,7")
	if body := s.do(get + "nextIdSimple?bizType=order&batchSize=999999").body; !strings.HasPrefix(body, "8,9,") || !strings.HasSuffix(body, ",100007") {
		t.Fatalf("got %.40s, of %d bytes", body, len(body))
	}
	s.do(get + "nextSegmentId?bizType=whole").
		wantBody(`{"data":{"maxId":100,"loadingId":20,"currentId":0,"delta":1,"remainder":0},"code":200,"message":""}`)
	s.do(get + "nextSegmentIdSimple?bizType=whole").wantBody("100,120,200,1,0")

	s.do(get+"nextSegmentIdSimple?bizType=last").wantBody("").wantHeader("Firn-Error", errcode.CounterExhausted)
	s.do(get+"nextIdSimple?bizType=nope").wantBody("").wantHeader("Firn-Error", errcode.UnknownTag)
	s.do(get + "nextId?bizType=order&batchSize=x").
		wantBody(`{"data":null,"code":6,"message":"bad_request: batchSize \"x\": want a whole number"}`)
	source.set(func(context.Context) error { return errors.New("down") })
	s.do(get+"nextIdSimple?bizType=cold&batchSize=50").wantBody("").wantHeader("Firn-Error", "store_unavailable")
}

// drainAsTinyid models what Tinyid's Java client does with a segment. Java's % keeps the sign, as Go's does.
func drainAsTinyid(t *testing.T, body string) (values []int64, loadsAhead bool) {
	t.Helper()
	var current, loading, last, delta, remainder int64
	_, err := fmt.Sscanf(body, "%d,%d,%d,%d,%d", &current, &loading, &last, &delta, &remainder)
	must(t, err)
	// A currentId that has the remainder counts as used; from any other, the first that has it is next.
	for ahead := int64(1); current%delta != remainder && ahead <= delta+1; ahead++ {
		if (current+ahead)%delta == remainder {
			current += ahead - delta
			break
		}
	}
	for current += delta; current <= last; current += delta {
		values, loadsAhead = append(values, current), current >= loading
	}
	return values, loadsAhead
}

// Taking turns with /seq, the client must fill in the tag's values with no gap and no repeat.
func TestTinyidClientIssuesExactlyItsRange(t *testing.T) {
	tags := []segment.Tag{
		{Next: 1, Step: 10, Delta: 1},
		{Next: 0, Step: 10, Delta: 1},
		{Next: 0, Step: 7, Delta: 3},
		{Next: 1, Step: 7, Delta: 2, Remainder: 1},
		{Next: 5, Step: 2, Delta: 7, Remainder: 3},
		{Next: 1, Step: 10, Delta: 2, Strict: true},
	}
	for i := range tags {
		tags[i].Name = fmt.Sprint("tag", i)
	}
	backend, _ := withCounters(t, tags...)
	s := bind(t).runOn(backend)
	for _, tag := range tags {
		want := tag.Next
		for want%tag.Delta != tag.Remainder {
			want++
		}
		for range 5 {
			body := s.do("POST /tinyid/id/nextSegmentIdSimple?token=T&bizType="+tag.Name, "Content-Length: 0").wantOK().body
			values, loadsAhead := drainAsTinyid(t, body)
			if len(values) == 0 || loadsAhead != (len(values) > 1) || tag.Strict && len(values) > 1 {
				t.Fatalf("%+v: %s gave %v, loading ahead: %t", tag, body, values, loadsAhead)
			}
			for _, value := range values {
				if value != want {
					t.Fatalf("%+v: %s gave %d, want %d", tag, body, value, want)
				}
				want += tag.Delta
			}
			s.do("GET /seq/" + tag.Name).wantBody(fmt.Sprintln(want))
			want += tag.Delta
		}
	}
}

func TestTinyidTakesWhatItsOwnServerDoes(t *testing.T) {
	backend, _ := withCounters(t, plainTag("Small", 1000), plainTag("other", 1000))
	k, s := newKeyring(t, "app seq:Small seq:OTHER"), bind(t)
	s.options.Tokens = k.Tokens
	s.runOn(backend)
	for i, target := range []string{"nextIdSimple/?bizType=Small", "nextIdSimple.json?bizType=small", "/nextIdSimple;jsessionid=1?bizType=SMALL"} {
		s.do("GET /tinyid/id/"+target+"&token="+k.secrets["app"], "Authorization: Bearer for-the-gateway").wantBody(fmt.Sprint(i + 1))
	}
	s.do("GET "+tinyidIDsPath+"?bizType=OTHER", k.bearer("app")).wantHeader("Firn-Error", errcode.Forbidden)
	s.do("GET /tinyid/id/nextIds?bizType=Small", k.bearer("app")).wantStatus(404)
}
