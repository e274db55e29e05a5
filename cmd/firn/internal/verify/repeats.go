package verify

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/firn-id/firn/pkg/snowflake"
)

const (
	// Chunks let the log grow without being copied, which would double its size for a moment.
	chunkIDs = 1 << 16
	// The search takes the IDs a share at a time, so its set holds only a sixteenth of them.
	shareBits = 4
	shares    = 1 << shareBits
)

// Place is where an ID stood.
type Place struct {
	File string `json:"file"`
	Line int64  `json:"line"`
	Item int64  `json:"item"` // among the IDs on that line, from 1
}

// Duplicate is an ID that occurs Count times. Places holds the first ones, in the order read.
type Duplicate struct {
	ID     snowflake.ID
	Count  int64
	Places []Place
}

// Result has exact counts, however few of the duplicates are listed.
type Result struct {
	IDs        int64 // all that were read
	Duplicates int64 // different IDs that occur more than once
	Repeats    int64 // occurrences beyond each ID's first
	Listed     []Duplicate
}

// Limits bound a Result's size.
type Limits struct {
	Duplicates int // the least, and so the oldest, are listed
	Places     int // for each duplicate
}

// idLog records IDs with their places, so that each list is read once and a pipe will do. It keeps 9
// bytes an ID, in the order read; a set of them all would take about 25 and forget the places.
type idLog struct {
	chunks   []chunk
	count    int64
	lastLine int64
}

// chunk holds IDs from one file.
type chunk struct {
	file      string
	opensFile bool
	ids       []snowflake.ID
	lineSteps []byte // for each ID a uvarint: how many lines it stood below the one before
}

// startFile names the file of the IDs that are added next.
func (l *idLog) startFile(name string) {
	l.chunks = append(l.chunks, chunk{file: name, opensFile: true})
	l.lastLine = 0
}

// add records an ID, after startFile. Within a file, lines start at 1 and never fall.
func (l *idLog) add(id snowflake.ID, line int64) {
	if last := &l.chunks[len(l.chunks)-1]; len(last.ids) == chunkIDs {
		l.chunks = append(l.chunks, chunk{file: last.file, ids: make([]snowflake.ID, 0, chunkIDs), lineSteps: make([]byte, 0, chunkIDs)})
	}
	last := &l.chunks[len(l.chunks)-1]
	last.ids = append(last.ids, id)
	last.lineSteps = binary.AppendUvarint(last.lineSteps, uint64(line-l.lastLine))
	l.lastLine = line
	l.count++
}

// search finds the duplicates, and reports the fraction that is done as it goes.
func (l *idLog) search(limits Limits, progress func(fraction float64)) Result {
	result := Result{IDs: l.count}
	var least []snowflake.ID
	isRepeated := make(map[snowflake.ID]bool, l.count/shares)
	for share := range uint64(shares) {
		progress(float64(share) / shares)
		clear(isRepeated)
		for id := range l.share(share) {
			repeated, seen := isRepeated[id]
			isRepeated[id] = seen
			if seen {
				result.Repeats++
			}
			if seen && !repeated {
				result.Duplicates++
				if least = append(least, id); len(least)/2 > limits.Duplicates {
					least = keepLeast(least, limits.Duplicates)
				}
			}
		}
	}
	result.Listed = l.locate(keepLeast(least, limits.Duplicates), limits.Places)
	return result
}

func (l *idLog) share(share uint64) iter.Seq[snowflake.ID] {
	const goldenRatio = 0x9e3779b97f4a7c15 // spreads runs of IDs evenly over the top bits
	return func(yield func(snowflake.ID) bool) {
		for _, chunk := range l.chunks {
			for _, id := range chunk.ids {
				if uint64(id)*goldenRatio>>(64-shareBits) == share && !yield(id) {
					return
				}
			}
		}
	}
}

func keepLeast(ids []snowflake.ID, count int) []snowflake.ID {
	slices.Sort(ids)
	return ids[:min(len(ids), count)]
}

// locate finds the places of sorted IDs.
func (l *idLog) locate(ids []snowflake.ID, maxPlaces int) []Duplicate {
	if len(ids) == 0 {
		return nil
	}
	found := make([]Duplicate, len(ids))
	for id, place := range l.all {
		if i, listed := slices.BinarySearch(ids, id); listed {
			found[i].ID = id
			if found[i].Count++; len(found[i].Places) < maxPlaces {
				found[i].Places = append(found[i].Places, place)
			}
		}
	}
	return found
}

func (l *idLog) all(yield func(snowflake.ID, Place) bool) {
	var place Place
	for _, chunk := range l.chunks {
		if chunk.opensFile {
			place = Place{File: chunk.file}
		}
		steps := chunk.lineSteps
		for _, id := range chunk.ids {
			step, size := binary.Uvarint(steps)
			steps = steps[size:]
			if step > 0 {
				place.Line, place.Item = place.Line+int64(step), 0
			}
			if place.Item++; !yield(id, place) {
				return
			}
		}
	}
}
