package serial

import (
	"fmt"
	"regexp"
	"time"
	_ "time/tzdata" // for hosts and images without a zone database

	"github.com/firn-id/firn/pkg/segment"
)

// Limits of a [Definition].
const (
	// MaxNameBytes leaves room for the period in the name of each counter.
	MaxNameBytes = 100
	// MaxNumber bounds where a counter starts, and how far it is advanced.
	MaxNumber = 1_000_000_000_000_000
	// SecretBytes is the length of a secret.
	SecretBytes = 16

	maxFormatBytes = 128
	minKeep        = time.Second
)

// zoneName leaves out the names that only some hosts know, such as localtime, posix/Asia/Tokyo, or
// asia/tokyo on a disk that ignores case. Other hosts could not read a tag that had one.
var zoneName = regexp.MustCompile(`^[A-Z][^/]*(/[A-Z][^/]*)*$`)

// Reset is how often a tag's counters start again.
type Reset string

// The periods begin at midnight in the tag's zone.
const (
	Never   Reset = ""
	Daily   Reset = "daily"
	Monthly Reset = "monthly"
	Yearly  Reset = "yearly"
)

// Definition is a tag of business numbers. Only its Step can change, and it can be retired.
type Definition struct {
	Name string
	// Format is text with one of {n}, {n:6} and {scrambled:8}, and any of {key}, {yyyy}, {yy}, {mm} and
	// {dd}. Empty means {n}.
	Format string
	Reset  Reset
	// Zone is the IANA time zone of the dates, such as Asia/Shanghai. Empty means UTC.
	Zone string
	// Keyed gives each key a counter that has no gaps, and lets a request have a ref.
	Keyed bool
	// Keep is how long a keyed tag remembers a ref. 0 means for good.
	Keep time.Duration
	// Start is the first number of each counter.
	Start int64
	// Step and Strict are as in [segment.Tag]. A keyed tag reserves nothing ahead; ten of its steps are
	// the least that its keys skip after the store has lost writes.
	Step   int64
	Strict bool
	// Secret orders the digits of {scrambled}. It is drawn when the tag is created.
	Secret  []byte
	Retired bool
}

// Validate returns an error that wraps [segment.ErrInvalid] and names the first field that is wrong.
// It does not look at the Secret.
func (d Definition) Validate() error {
	_, _, err := d.parse()
	return err
}

func (d Definition) parse() (format, *time.Location, error) {
	if err := (segment.Tag{Name: d.Name, Next: d.Start, Step: d.Step, Delta: 1}).Validate(); err != nil {
		return nil, nil, err
	}
	invalid := func(text string, args ...any) (format, *time.Location, error) {
		return nil, nil, fmt.Errorf("%w %s", segment.ErrInvalid, fmt.Sprintf(text, args...))
	}
	zone, err := time.LoadLocation(d.Zone)
	switch {
	case len(d.Name) > MaxNameBytes:
		return invalid("tag name %.40q: want at most %d characters for business numbers", d.Name, MaxNameBytes)
	case d.Reset != Never && d.Reset != Daily && d.Reset != Monthly && d.Reset != Yearly:
		return invalid("reset %.40q: want daily, monthly or yearly", d.Reset)
	case err != nil || zone == time.Local || !zoneName.MatchString(zone.String()):
		return invalid("time zone %.40q: want a name such as Asia/Shanghai, Europe/Berlin or UTC", d.Zone)
	case d.Keep != 0 && !d.Keyed:
		return invalid("time to keep refs: only a keyed tag has refs")
	case d.Keep != 0 && d.Keep < minKeep:
		return invalid("time to keep refs %s: want %s or more", d.Keep, minKeep)
	}
	f, err := parseFormat(d.Format)
	if err == nil {
		err = f.checkFits(d)
	}
	if err != nil {
		return invalid("format %.140q: %v", d.Format, err)
	}
	if limit := min(f.end()-1, MaxNumber); d.Start > limit {
		return invalid("start %d: want at most %d", d.Start, limit)
	}
	return f, zone, nil
}
