// Bench measures firn against its targets and its peers, on Linux. Run it with scripts/bench.sh.
//
// Each round starts one contender further on than the round before. A status of 400 or above, a socket
// error or a timeout fails a section; a missed target is shown in the table, and fails nothing. The driver
// and the peers are a module of their own, so that they are not among firn's dependencies. When those
// change, run go mod tidy here too.
//
// To add a section, write a file with one function that adds rows to the report, and list it in
// sections.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type section struct {
	name    string
	measure func(context.Context, *rig, *report) error
}

var sections = []section{
	{"id", measureSingles},
	{"tokens", measureTokens},
	{"batch", measureBatches},
	{"generator", measureGenerator},
	{"client", measureClient},
	{"cost", measureCost},
	{"connections", measureConnections},
	{"fleet", measureFleet},
	{"counters", measureCounters},
	{"codes", measureCodes},
	{"once", measureWindow},
	{"durable", measureDurable},
	{"numbers", measureNumbers},
}

type options struct {
	repo, chartPath, docPath string
	rounds, seconds          int
	sections                 []section
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	if len(os.Args) == 4 && os.Args[1] == peerCommand {
		log.Fatal(servePeer(os.Args[2], os.Args[3]))
	}
	chosen, err := parseOptions()
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	if err := run(chosen); err != nil {
		log.Fatal(err)
	}
}

func parseOptions() (options, error) {
	var o options
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	all := strings.Join(names, ",")
	wanted := flag.String("sections", all, "the `LIST` of sections to run")
	flag.IntVar(&o.rounds, "rounds", 12, "how many rounds each comparison has")
	flag.IntVar(&o.seconds, "seconds", 1, "how long each server is loaded in a round")
	flag.StringVar(&o.chartPath, "chart", "", "write an SVG chart of the rates to this `FILE`")
	flag.StringVar(&o.docPath, "doc", "", "replace the figures in this Markdown `FILE`")
	flag.StringVar(&o.repo, "repo", ".", "the `FOLDER` of firn's source")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose sections with --sections", flag.Arg(0))
	case o.rounds < 1 || o.rounds > 100:
		return o, fmt.Errorf("--rounds %d: want 1 to 100", o.rounds)
	case o.seconds < 1 || o.seconds > 60:
		return o, fmt.Errorf("--seconds %d: want 1 to 60", o.seconds)
	case o.docPath != "" && *wanted != all:
		return o, errors.New("--doc replaces the whole table, so it needs every section: leave out --sections")
	case o.docPath != "":
		if _, _, err := splitPage(o.docPath); err != nil { // now, and not after minutes of work
			return o, err
		}
	}
	for name := range strings.SplitSeq(*wanted, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return o, fmt.Errorf("--sections: there is no %q; choose from %s", name, all)
		}
		o.sections = append(o.sections, sections[i])
	}
	return o, nil
}

// run fails if a section could not be measured. A missed target is a result, not a failure.
func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r, err := newRig(ctx, o)
	if err != nil {
		return err
	}
	defer r.close()

	var results report
	var failures error
	start := time.Now()
	for _, s := range o.sections {
		log.Printf("%s (at %.0f s)", s.name, time.Since(start).Seconds())
		if err := s.measure(ctx, r, &results); err != nil {
			failures = errors.Join(failures, fmt.Errorf("section %s: %w", s.name, err))
		}
		r.stopServers()
		if ctx.Err() != nil {
			failures = errors.Join(failures, context.Cause(ctx))
			break // the rows so far are still worth printing
		}
	}
	heading := fmt.Sprintf("%s; %d rounds of %d s; %.0f s in all.\n\n", describeMachine(), o.rounds, o.seconds, time.Since(start).Seconds())
	fmt.Print(heading, results.markdown())
	if failures == nil && o.docPath != "" {
		var table string
		if table, failures = results.forPage(pageRows); failures == nil {
			failures = writePage(o.docPath, heading+table)
		}
	}
	if failures == nil && o.chartPath != "" {
		failures = writeChart(o.chartPath, results.panels)
	}
	return failures
}
