package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"strings"
)

// panel is a group of bars on one linear scale, which starts at zero.
type panel struct {
	title string
	bars  []bar
}

// bar is drawn in firn's colour if its label starts with "firn".
type bar struct {
	label  string
	rounds series
}

const (
	chartWidth, chartMargin = 760, 20
	barLeft, barSpan        = 290, 385
	barHeight, rowHeight    = 16, 24
)

// The chart has a background of its own, since a page's theme may differ from the browser's.
const chartStyle = `text{font:13px system-ui,sans-serif;fill:#1f2328}.title{font-size:14px;font-weight:600}
.card{fill:#fff;stroke:#d1d9e0}.firn{fill:#0969da}.peer{fill:#9aa4af}
@media (prefers-color-scheme:dark){text{fill:#e6edf3}.card{fill:#0d1117;stroke:#3d444d}.firn{fill:#4493f8}.peer{fill:#656c76}}`

func writeChart(path string, panels []panel) error {
	if len(panels) == 0 {
		return errors.New("--chart: these sections measure no rate to draw; add id, batch or generator")
	}
	var body strings.Builder
	y := chartMargin
	for _, p := range panels {
		y = p.draw(&body, y) + chartMargin
	}
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Throughput of firn and its peers</title>
<style>%[3]s</style>
<rect class="card" x="0.5" y="0.5" width="%[4]d" height="%[5]d" rx="6"/>
%[6]s</svg>
`, chartWidth, y, chartStyle, chartWidth-1, y-1, &body)
	return os.WriteFile(path, []byte(svg), 0o644)
}

func (p panel) draw(svg *strings.Builder, top int) (bottom int) {
	const baseline = 13 // from the top of a row to the foot of its text
	fmt.Fprintf(svg, `<text class="title" x="%d" y="%d">%s</text>`+"\n", chartMargin, top+baseline, html.EscapeString(p.title))
	var longest float64
	for _, b := range p.bars {
		longest = max(longest, b.rounds.median())
	}
	y := top
	for _, b := range p.bars {
		y += rowHeight
		class, value := "peer", b.rounds.median()
		if strings.HasPrefix(b.label, "firn") {
			class = "firn"
		}
		width := max(value/longest*barSpan, 1)
		fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, barLeft-10, y+baseline, html.EscapeString(b.label))
		fmt.Fprintf(svg, `<rect class="%s" x="%d" y="%d" width="%.1f" height="%d"/>`, class, barLeft, y, width, barHeight)
		fmt.Fprintf(svg, `<text x="%.1f" y="%d">%s</text>`+"\n", barLeft+width+8, y+baseline, rounded(value))
	}
	return y + barHeight
}
